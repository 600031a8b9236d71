from django.urls import path

from approvals.features.rule_editor import step_views, views

urlpatterns = [
    path("agents/<path:name>/", views.agent_page, name="agent"),
    path("steps/", step_views.step_page, name="step"),
    path("rules/", views.overview, name="rules"),
    path("rules/pause/", views.pause_all, name="pause_all"),
    path("rules/new/", views.new_rule, name="new_rule"),
    path("rules/<int:pk>/", views.edit_rule, name="rule"),
    path("rules/<int:pk>/delete/", views.delete_rule, name="delete_rule"),
]
