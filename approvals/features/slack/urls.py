from django.urls import path

from approvals.features.slack import views

urlpatterns = [
    path("slack/", views.slack, name="slack"),
]
