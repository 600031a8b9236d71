from django.urls import path

from approvals.features.receipts import views

urlpatterns = [
    path("reviews/<uuid:review_id>/receipt/", views.receipt, name="receipt"),
    path("reviews/<uuid:review_id>/receipt.json", views.signed_receipt, name="signed_receipt"),
]
