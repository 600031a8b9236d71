from django.urls import path

from approvals.features.tool_servers import views

urlpatterns = [
    path("mcp-servers/", views.server_list, name="tool_servers"),
    path("mcp-servers/<int:pk>/", views.server_page, name="tool_server"),
]
