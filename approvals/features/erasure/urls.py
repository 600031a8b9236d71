from django.urls import path

from approvals.features.erasure import views

urlpatterns = [
    path("erase/", views.erase, name="erase"),
]
