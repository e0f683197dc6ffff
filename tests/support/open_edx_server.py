"""A program: Open edX's LTI service, from lti-consumer-xblock, on loopback. Arguments: a folder, an address.

Launches, keys, tokens, rosters and grades are its own views. What it would ask the rest of Open edX comes from the
test, through /test/.
"""

import json
import socketserver
import sys
import time
from types import SimpleNamespace
from unittest import mock
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import django
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse
from django.urls import include, path

COURSE = "course-v1:Campus+ML+2027"
state = SimpleNamespace(members=[], fault="", blocks=0)
urlpatterns = []


class Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True


def configure(folder, url):
    settings.configure(
        ALLOWED_HOSTS=["*"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/edx.sqlite"}},
        INSTALLED_APPS=[
            "django.contrib.auth",
            "django.contrib.contenttypes",
            "django_filters",
            "lti_consumer",
        ],
        MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "lti_consumer"]),
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
        LOGGING={
            "version": 1,
            "handlers": {"all": {"class": "logging.StreamHandler"}},
            "root": {"handlers": ["all"]},
        },
        ROOT_URLCONF="__main__",
        SECRET_KEY="test",
        LMS_ROOT_URL=url,
        PLATFORM_NAME="Campus",
        USAGE_ID_PATTERN=r"(?P<usage_id>block-v1:[^/]+)",
    )
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)


def stand_in_for_the_rest():
    from lti_consumer.models import CourseAllowPIISharingInLTIFlag
    from lti_consumer.plugin import compat, views

    CourseAllowPIISharingInLTIFlag.objects.create(course_id=COURSE, enabled=True)
    block = {
        "weight": 10,
        "display_name": "Homework",
        "has_score": False,
        "lti_1p3_passport_id": None,
        "context_id": "",
    }
    compat.load_enough_xblock = compat.load_block_as_user = lambda location: SimpleNamespace(**block)
    compat.get_course_members = lambda course: {n: {"id": n, **one} for n, one in enumerate(state.members)}
    compat.merge_course_forum_roles = lambda *_: None
    views.LtiNrpsContextMembershipViewSet.attach_external_user_ids = lambda *_: None


def add_tool(hub, grades):
    from lti_consumer.models import Lti1p3Passport, LtiConfiguration

    state.blocks += 1
    tool = LtiConfiguration.objects.create(
        version="lti_1p3",
        config_store="CONFIG_ON_DB",
        location=f"{COURSE.replace('course-', 'block-')}+type@lti_consumer+block@{state.blocks}",
        lti_1p3_passport=Lti1p3Passport.objects.create(lti_1p3_tool_keyset_url=f"{hub}/hub/lti/keys"),
        lti_1p3_oidc_url=f"{hub}/hub/lti/login",
        lti_1p3_launch_url=f"{hub}/hub/lti/launch",
        lti_advantage_enable_nrps=True,
        lti_advantage_ags_mode=grades,
    )
    return {"id": tool.id, "client_id": tool.lti_1p3_client_id, "passport": str(tool.passport_id)}


def begin_launch(tool, link, **person):
    from lti_consumer.data import Lti1p3LaunchData
    from lti_consumer.models import LtiConfiguration

    found = LtiConfiguration.objects.get(id=tool)
    where = {
        "config_id": found.config_id,
        "resource_link_id": link,
        "context_id": COURSE,
        "context_title": "ML <1>",
    }
    return found.get_lti_consumer().prepare_preflight_url(Lti1p3LaunchData(**where, **person))


def grades(tool):
    from lti_consumer.models import LtiAgsLineItem

    columns = LtiAgsLineItem.objects.filter(lti_configuration=tool)
    return [[one.label, {score.user_id: score.score_given for score in one.scores.all()}] for one in columns]


def from_test(request, name):
    steps = {"add_tool": add_tool, "begin_launch": begin_launch, "grades": grades, "set": vars(state).update}
    return JsonResponse(steps[name](**json.loads(request.body)), safe=False)


def frame(request):
    return HttpResponse(f'<iframe title="tool" width="600" src="{request.GET["src"]}"></iframe>')


def with_faults(application):
    def answer(environment, start):
        where = environment["PATH_INFO"] + "?" + environment["QUERY_STRING"]
        if state.fault == "expired" and "/launch/" in where:
            with mock.patch("lti_consumer.lti_1p3.key_handlers.time", time=lambda: time.time() - 7200):
                return application(environment, start)
        is_lost = (
            state.fault == "lost replies" and environment["REQUEST_METHOD"] == "POST" and "lti-ags" in where
        )
        if is_lost or (state.fault == "second page" and "page=2" in where):
            application(environment, lambda *_: None)
            start("502 Bad Gateway", [])
            return []
        return application(environment, start)

    return answer


def main(folder, address):
    server = Server((address, 0), WSGIRequestHandler)
    configure(folder, url := f"http://{address}:{server.server_port}")
    stand_in_for_the_rest()
    urlpatterns.extend([path("api/", include("lti_consumer.plugin.urls")), path("test/<name>", from_test)])
    urlpatterns.append(path("frame", frame))
    server.set_app(with_faults(get_wsgi_application()))
    print(url, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
