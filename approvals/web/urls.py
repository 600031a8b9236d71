from django.urls import path

from approvals.web.views import audit, effects, inbox, people, reviews, rules, runs, starting

app_name = "approvals"

urlpatterns = [
    path("", inbox.waiting, name="inbox"),
    path("decided/", inbox.decided, name="decided"),
    path("reviews/<uuid:review_id>/", reviews.review_page, name="review"),
    path("reviews/<uuid:review_id>/preview/", reviews.preview, name="preview"),
    path("reviews/<uuid:review_id>/receipt/", audit.receipt, name="receipt"),
    path("effects/<uuid:effect_id>/resolve/", effects.resolve, name="resolve"),
    path("runs/", runs.run_list, name="runs"),
    path("runs/<uuid:run_id>/", runs.run_page, name="run"),
    path("runs/<uuid:run_id>/cancel/", runs.cancel, name="cancel"),
    path("runs/<uuid:run_id>/retry/", runs.retry, name="retry"),
    path("start/", starting.choose_agent, name="agents"),
    path("start/<path:name>/", starting.start, name="start"),
    path("agents/<path:name>/", rules.agent_page, name="agent"),
    path("rules/", rules.overview, name="rules"),
    path("rules/new/", rules.new_rule, name="new_rule"),
    path("rules/<int:pk>/", rules.edit_rule, name="rule"),
    path("rules/<int:pk>/delete/", rules.delete_rule, name="delete_rule"),
    path("audit/", audit.trail, name="audit"),
    path("audit/export.<str:extension>", audit.export, name="audit_export"),
    path("people/", people.people, name="people"),
    path("people/new/", people.person, name="new_person"),
    path("people/<int:pk>/", people.person, name="person"),
    path("groups/<int:pk>/delete/", people.delete_group, name="delete_group"),
]
