"""A DAG run in Airflow 2 or 3. The trigger's id is the run's, so a repeat starts nothing."""

import base64
from urllib.parse import quote

from monitor.config.delivery import AirflowSettings
from monitor.delivery.destinations.http import Http
from monitor.delivery.messages import Message, content

RUN_EXISTS = 409


class Airflow(Http[AirflowSettings]):
    def send(self, message: Message) -> None:
        run: dict[str, object] = {"dag_run_id": message.id, "conf": content(message)}
        # No logical date, since a clash of dates would also be answered with 409.
        if self.settings.version == 3:
            run["logical_date"] = None
        api = "v2" if self.settings.version == 3 else "v1"
        path = f"/api/{api}/dags/{quote(self.settings.dag, safe='')}/dagRuns"
        self.post(run, path, self._authorization(), accept=[RUN_EXISTS])

    def _authorization(self) -> dict[str, str]:
        if self.settings.password is None:
            return {}
        username, password = self.settings.username, self.settings.password.reveal()
        if self.settings.version == 2:
            pair = base64.b64encode(f"{username}:{password}".encode()).decode()
            return {"authorization": f"Basic {pair}"}
        # Tokens expire and triggers are rare, so each one logs in.
        login = self.post({"username": username, "password": password}, "/auth/token")
        return {"authorization": f"Bearer {login.json()['access_token']}"}
