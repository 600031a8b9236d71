from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.web.forms.plain import PlainForm


class ErasureForm(PlainForm):
    text = forms.CharField(
        label=_("Name, address or number"),
        help_text=_(
            "Letter case and accents do not matter. Erase each way of naming them in turn."
        ),
    )
