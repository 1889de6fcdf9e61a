"""Imports what the releases of Airflow 3 keep in different places."""

try:
    from airflow.sdk import CronDataIntervalTimetable
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # Before 3.2, the SDK has neither.
    from airflow.exceptions import AirflowFailException  # type: ignore[no-redef, unused-ignore]
    from airflow.timetables.interval import CronDataIntervalTimetable  # type: ignore[assignment]

__all__ = ["AirflowFailException", "CronDataIntervalTimetable"]
