# visdom.sh FOLDER: gives the visdom 0.2.4 in FOLDER the scripts of its page, from npm's registry.
# visdom comes without them, and would fetch them from four public web servers.
set -eu
static=$(cd "$1/static" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cat >wanted <<END
bootstrap@3.3.7 dist/css/bootstrap.min.css css/
bootstrap@3.3.7 dist/js/bootstrap.min.js js/
bootstrap@3.3.7 dist/fonts/glyphicons-halflings-regular.woff2 fonts/
d3@3.5.17 d3.min.js js/d3.v3.min.js
d3-selection-multi@1.0.1 build/d3-selection-multi.js js/d3-selection-multi.v1.js
jquery@3.1.1 dist/jquery.min.js js/
layout-bin-packer@1.4.0 dist/layout-bin-packer.js js/layout_bin_packer.js
plotly.js-dist-min@2.11.1 plotly.min.js js/plotly-plotly.min.js
react@16.2.0 umd/react.production.min.js js/react-react.min.js
react-dom@16.2.0 umd/react-dom.production.min.js js/react-dom.min.js
react-grid-layout@0.16.3 css/styles.css css/react-grid-layout-styles.css
react-resizable@1.4.6 css/styles.css css/react-resizable-styles.css
save-svg-as-png@1.4.17 lib/saveSvgAsPng.js js/
END
npm pack --silent --cache=cache mathjax@2.7.5 $(cut -d ' ' -f 1 wanted | uniq) >/dev/null
for archive in *.tgz; do tar -xzf "$archive" --one-top-level; done
while read -r package file target; do
    install -d -m 755 "$static/${target%/*}"
    install -m 644 "${package%@*}-${package#*@}/package/$file" "$static/$target"
done <wanted
cd mathjax-2.7.5/package
find MathJax.js config/Safe.js config/TeX-AMS-MML_HTMLorMML.js extensions/Safe.js jax/output/SVG/*.js \
    jax/output/SVG/fonts/TeX -type f -exec install -D -m 644 {} "$static/js/mathjax/2.7.5/{}" \;
