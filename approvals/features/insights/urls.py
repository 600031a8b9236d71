from django.urls import path

from approvals.features.insights import views

urlpatterns = [
    path("insights/", views.charts, name="insights"),
]
