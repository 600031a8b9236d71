from django.urls import path

from approvals.features.register import views

urlpatterns = [
    path("register/", views.register_page, name="register"),
    path("register/export.<str:extension>", views.export, name="register_export"),
    path("exceptions/", views.exceptions, name="exceptions"),
]
