"""Each kind of destination in its own file. A new one also needs its settings and a case here."""

from monitor.config import delivery as config
from monitor.delivery.destinations.airflow import Airflow
from monitor.delivery.destinations.alertmanager import Alertmanager
from monitor.delivery.destinations.base import Destination
from monitor.delivery.destinations.github import GitHub
from monitor.delivery.destinations.slack import Slack
from monitor.delivery.destinations.stdout import Stdout
from monitor.delivery.destinations.topic import Publish, Topic
from monitor.delivery.destinations.webhook import Webhook


def create(settings: config.DeliverySettings, publish: Publish) -> Destination:
    match settings:
        case config.StdoutSettings():
            return Stdout()
        case config.TopicSettings():
            return Topic(settings, publish)
        case config.AlertmanagerSettings():
            return Alertmanager(settings)
        case config.SlackSettings():
            return Slack(settings)
        case config.WebhookSettings():
            return Webhook(settings)
        case config.AirflowSettings():
            return Airflow(settings)
        case config.GitHubSettings():
            return GitHub(settings)
