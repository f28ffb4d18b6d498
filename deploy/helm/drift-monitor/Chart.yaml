apiVersion: v2
name: drift-monitor
description: Drift and novelty alerts for Kafka streams
type: application
version: 0.1.0
appVersion: 0.1.0
