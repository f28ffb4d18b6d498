# How fast a domain changes decides how it is watched. Every key is a stream setting, so a stream
# can override it. The values are a judgement, not a finding.

physical:               # sensors, climate, face and voice
  window: 1h
  reminder: 24h
  false_alarm: 180d
  baseline: pinned
  ordered: true
  pages: [quality, drift, concept]

economic:               # politics, economics
  window: 1d
  reminder: 7d
  false_alarm: 5y
  baseline: pinned
  pages: [quality, drift, concept]

social:                 # networks, language
  window: 1h
  reminder: 24h
  false_alarm: 90d
  baseline: following
  accept_after: 168
  pages: [quality, drift, novelty, concept]

fraud:                  # banking, e-commerce, search
  window: 5m
  reminder: 4h
  false_alarm: 30d
  baseline: following
  accept_after: 288
  pages: [quality, drift, novelty, concept]

cyber:                  # threats, advertising
  window: 1m
  reminder: 30m
  false_alarm: 7d
  baseline: following
  accept_after: 120
  pages: [quality, novelty, concept]
