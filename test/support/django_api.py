"""A plain Django REST Framework API: session cookies, CSRF, CORS, a throttle, and no idempotency keys.

Takes the origin of the page that calls it, serves on a free loopback port, and prints that port.
"""
import hashlib
import secrets
import sys
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import django
from django.conf import settings

page_origin = sys.argv[1]

settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "corsheaders"],
    MIDDLEWARE=[
        "corsheaders.middleware.CorsMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    # The real one is slow by design.
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    CORS_ALLOWED_ORIGINS=[page_origin],
    CORS_ALLOW_CREDENTIALS=True,
    CORS_ALLOW_HEADERS=["content-type", "x-csrftoken", "x-attempt"],
    CORS_EXPOSE_HEADERS=["Retry-After"],
    CSRF_TRUSTED_ORIGINS=[page_origin],
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.SessionAuthentication"],
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
        "DEFAULT_THROTTLE_RATES": {"user": "50/second"},
    },
)
django.setup()

# These need the settings.
from django.contrib import auth
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import HttpResponse, JsonResponse
from django.urls import include, path
from rest_framework import decorators, response, routers, serializers, viewsets


class Row(models.Model):
    ref = models.CharField(max_length=36, db_index=True)
    title = models.CharField(max_length=100)
    photo_digest = models.CharField(max_length=64, blank=True)

    class Meta:
        app_label = "rows"


class RowSerializer(serializers.ModelSerializer):
    photo = serializers.FileField(write_only=True, required=False)

    class Meta:
        model = Row
        fields = ["id", "ref", "title", "photo"]

    def update(self, row, fields):
        if "photo" in fields:
            row.photo_digest = hashlib.sha256(fields.pop("photo").read()).hexdigest()
        return super().update(row, fields)


class Rows(viewsets.ModelViewSet):
    serializer_class = RowSerializer

    def get_queryset(self):
        ref = self.request.query_params.get("ref")
        return Row.objects.all() if ref is None else Row.objects.filter(ref=ref)


@decorators.api_view(["POST"])
@decorators.permission_classes([])
def login(request):
    auth.login(request, auth.authenticate(**request.data))
    return response.Response(status=204)


def expire_sessions(request):
    Session.objects.all().delete()
    return HttpResponse(status=204)


router = routers.SimpleRouter()
router.register("rows", Rows, basename="row")
urlpatterns = [
    path("api/", include(router.urls)),
    path("api/login/", login),
    path("api/health/", lambda request: HttpResponse("ok")),
    path("test/rows", lambda request: JsonResponse(list(Row.objects.order_by("id").values()), safe=False)),
    path("test/expire-sessions", expire_sessions),
]


class Server(WSGIServer):
    request_queue_size = 128


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *args):
        pass


call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    editor.create_model(Row)
auth.get_user_model().objects.create_user("ann", password="correct horse")

server = Server(("127.0.0.1", 0), QuietHandler)
server.set_app(get_wsgi_application())
print(server.server_port, flush=True)
server.serve_forever()
