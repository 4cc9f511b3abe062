"""The kinds of evidence. Each only proposes `Probes`; `stats.discovery` decides them."""
