"""The HTML report."""


def render_report(analysis):
    return ""
