"""Colours that the page and the figures share."""

# After Paul Tol's and Okabe and Ito's schemes; the first ones suit colour-blind readers best.
CATEGORIES = (
    *("#3b6fb6", "#e08a1e", "#2a9d78", "#c8475f", "#8a5fb0", "#55b7dd"),
    *("#9a9a2e", "#8c5a3c", "#e58fb8", "#27337a", "#1c6b3a", "#e3c04a"),
)
OTHER, MISSING = "#b4bcc6", "#d9dde3"
# Values that mean the same in every run keep their colour.
FIXED = {
    "novelty": {
        "known": "#8fa8c8",
        "similar": "#6bb39b",
        "new": "#d9462f",
        "partly new": "#eba63a",
        "disordered": "#8a5fb0",
        "too short": "#8c5a3c",
        "no match": "#27337a",
        "skipped": MISSING,
    }
}

PALETTE = {"categories": CATEGORIES, "other": OTHER, "missing": MISSING, "fixed": FIXED}
