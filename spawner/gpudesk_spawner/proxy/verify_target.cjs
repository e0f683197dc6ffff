// Loaded into configurable-http-proxy, so that it hands a request only to the server that the route was made for.
// Node by itself checks a certificate against the Host header, which here is the public name that the browser asked for.
const { realpathSync } = require("node:fs");
const https = require("node:https");
const { isIP } = require("node:net");
const tls = require("node:tls");
const { pathToFileURL } = require("node:url");

// As in certificates.py.
const USER_PREFIX = "user-";
const LAUNCH_DOMAIN = ".launch.invalid";

// Hub and portal have certificates for their machine. So has a notebook that runs there.
function checkService(host, certificate) {
  if (String(certificate.subject?.CN).startsWith(USER_PREFIX)) {
    return new Error(`A notebook answers on ${host} in the place of a service`);
  }
  return tls.checkServerIdentity(host, certificate);
}

function checkNotebook(route, host, certificate) {
  // A notebook that has run since before certificates named launches is known by its user.
  const isRight = certificate.subjectaltname?.includes(LAUNCH_DOMAIN)
    ? certificate.subjectaltname.split(", ").includes(`DNS:${route.launch}`)
    : certificate.subject?.CN === `${USER_PREFIX}${route.user}`.slice(0, 64);
  return isRight
    ? tls.checkServerIdentity(host, certificate)
    : new Error(`Another notebook answers on ${host} in the place of ${route.user}'s`);
}

const { addRequest } = https.Agent.prototype;
https.Agent.prototype.addRequest = function (request, options, ...rest) {
  const checks = { servername: isIP(options.host) ? "" : options.host, checkServerIdentity: checkService };
  // An agent's own options take the place of these.
  return addRequest.call(this, request, { ...options, ...checks }, ...rest);
};

// One for each route: an agent reuses connections and TLS sessions, and checks neither again.
const agents = new WeakMap();
function agentFor(route) {
  if (!agents.has(route)) {
    const checkServerIdentity = (host, certificate) => checkNotebook(route, host, certificate);
    agents.set(route, new https.Agent({ keepAlive: true, checkServerIdentity }));
  }
  return agents.get(route);
}

// If this fails to load, Node ends. Without it no notebook's certificate would pass.
import(new URL("../lib/configproxy.js", pathToFileURL(realpathSync(process.argv[1])))).then(({ ConfigurableProxy }) => {
  const { handleProxy } = ConfigurableProxy.prototype;
  ConfigurableProxy.prototype.handleProxy = function (...args) {
    const forRequest = Object.create(this);
    forRequest.targetForReq = async (request) => {
      const match = await this.targetForReq(request);
      const route = match && (await this._routes.get(match.prefix));
      if (route?.user) forRequest.httpsAgent = agentFor(route);
      return match;
    };
    return handleProxy.apply(forRequest, args);
  };
});
