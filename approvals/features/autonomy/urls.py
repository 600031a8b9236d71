from django.urls import path

from approvals.features.autonomy import views

urlpatterns = [
    path("suggestions/", views.suggestions, name="suggestions"),
    path("rules/<int:pk>/record/", views.rule_record, name="rule_record"),
]
