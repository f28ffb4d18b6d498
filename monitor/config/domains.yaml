# How fast a domain changes decides how it is watched. Every key is a stream setting, so a stream
# can override it. The detectors were chosen by measurement, and the rest by judgement.

physical:               # sensors, climate, face and voice
  window: 1h
  reminder: 24h
  false_alarm: 180d
  baseline: pinned
  ordered: true
  novelty:
    detectors: [mixture, zscore, categories, cook, smoothed, hourly]
  pages: [quality, drift, concept]
  retrain:
    when: [concept_drift]
    after: 6
    cooldown: 7d

economic:               # politics, economics
  window: 1d
  reminder: 7d
  false_alarm: 5y
  baseline: pinned
  pages: [quality, drift, concept]
  retrain:
    when: [concept_drift, input_shift_performance_down, unknown]
    after: 14
    cooldown: 30d

social:                 # networks, language
  window: 1h
  reminder: 24h
  false_alarm: 90d
  baseline: following
  accept_after: 168
  pages: [quality, drift, novelty, concept]
  retrain:
    when: [concept_drift, input_shift_performance_down, unknown, new_pattern]
    after: 24
    cooldown: 3d

fraud:                  # banking, e-commerce, search
  window: 5m
  reminder: 4h
  false_alarm: 30d
  baseline: following
  accept_after: 288
  pages: [quality, drift, novelty, concept]
  retrain:
    when: [concept_drift, input_shift_performance_down, unknown, new_pattern]
    after: 6
    cooldown: 6h

cyber:                  # threats, advertising
  window: 1m
  reminder: 30m
  false_alarm: 7d
  baseline: following
  accept_after: 120
  novelty:
    detectors: [neighbours, extremes, categories, cook, smoothed, hourly]
  pages: [quality, novelty, concept]
  retrain:
    when: [concept_drift, input_shift_performance_down, unknown, new_pattern]
    after: 5
    cooldown: 1h
    max_age: 24h
