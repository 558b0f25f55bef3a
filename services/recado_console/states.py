"""The bridge's states in two or three words. `recado_core.status.bridge` has their sentences."""

from recado_core.i18n import N_, _

_HEADLINES: dict[str, str] = {
    "unpaired": N_("Not paired yet"),
    "connecting": N_("Connecting"),
    "connected": N_("Connected"),
    "network_down": N_("No internet"),
    "logged_out": N_("Logged out"),
    "replaced": N_("In use elsewhere"),
    "outdated": N_("Needs an upgrade"),
    "restricted": N_("Restricted by WhatsApp"),
    "disk_full": N_("The disk is full"),
    "other_account": N_("A different number was paired"),
    "misconfigured": N_("A setting is wrong"),
    "damaged": N_("A file is damaged"),
    "process_dead": N_("Stopped"),
    "interrupted": N_("Stopped abruptly"),  # only ever the cause of an outage
    "restored": N_("Restored from a backup"),  # only ever the cause of an outage
}


def headline(state: str) -> str:
    return _(_HEADLINES[state])
