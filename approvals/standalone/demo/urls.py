from django.urls import path

from approvals.standalone import urls
from approvals.standalone.demo import views

handler403, handler404, handler500 = urls.handler403, urls.handler404, urls.handler500

urlpatterns = [
    path("accounts/login/", views.choose_account),
    path("demo/sign-in/<str:name>/", views.sign_in, name="demo_sign_in"),
    path("demo/", views.outside_world, name="demo_outside_world"),
    path("demo/samples/", views.more_samples, name="demo_more_samples"),
    *urls.urlpatterns,
]
