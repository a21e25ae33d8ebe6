"""Publishing events to an MQTT broker."""

import threading
from queue import Empty, SimpleQueue
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TOPIC = "glyphsmith/events"
_PATIENCE_SECONDS, _MOST_WAITING = 5, 10_000
_FORM = "Write it as mqtt://user:password@host:1883/topic, with / ? # in a password as %2F %3F %23."


class Publisher:
    """While the broker is away, events wait in memory. Each is delivered at least once."""

    def __init__(self, address: str) -> None:
        try:
            url = urlsplit(address)
            host, port = url.hostname, url.port or _PORTS[url.scheme]
        except (ValueError, KeyError):
            raise RefusedError(f"The broker's address cannot be understood. {_FORM}") from None
        # A slash in a password would put a part of it in the host, and the rest in the topic.
        if not host or url.scheme not in _PORTS or "@" in url.path or "?" in address or "#" in address:
            raise RefusedError(f"The broker's address cannot be understood. {_FORM}")
        self._name, self._topic = f"{host}:{port}", unquote(url.path).strip("/") or _TOPIC
        if set(self._topic) & set("+#"):
            raise RefusedError("A topic to publish to cannot hold + or #. Give one such as gate/plates.")
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        self._waiting, self._lost, self._changed = 0, 0, threading.Condition()
        self._is_connected = False
        client.max_queued_messages_set(_MOST_WAITING)
        client.reconnect_delay_set(1, 8)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set()
        self._connect(host, port)

    def _connect(self, host: str, port: int) -> None:
        client, answers = self._client, SimpleQueue[ReasonCode]()
        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
        try:
            client.connect(host, port)
            client.loop_start()
            cause = str(answer) if (answer := answers.get(timeout=_PATIENCE_SECONDS)).is_failure else ""
        except OSError as error:
            cause = error.strerror or str(error)
        except Empty:
            cause = "it does not answer as a broker"
        if cause:
            client.loop_stop()
            raise RefusedError(f"Cannot connect to the broker at {self._name}: {cause}. Check its address and account.")
        self._is_connected = True
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._note(not reason.is_failure)
        client.on_disconnect = lambda *_: self._note(False)
        client.on_publish = lambda *_: self._count_waiting(-1)

    def _note(self, is_connected: bool) -> None:
        if is_connected and not self._is_connected:
            log.info("The broker at %s is back.", self._name)
        elif self._is_connected and not is_connected:
            log.warning("Lost the broker at %s. Events wait until it is back.", self._name)
        self._is_connected = is_connected

    def _count_waiting(self, change: int) -> None:
        with self._changed:
            self._waiting += change
            self._changed.notify()

    def publish(self, message: str) -> None:
        if self._client.publish(self._topic, message, qos=1).rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            self._count_waiting(1)
            return
        if not self._lost:
            log.warning(
                "%s wait for the broker already, so further ones are only printed.", count(_MOST_WAITING, "event")
            )
        self._lost += 1

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting <= 0, _PATIENCE_SECONDS)
        if lost := self._lost + self._waiting:
            log.warning("%s did not reach the broker at %s.", count(lost, "event"), self._name)
        self._is_connected = False
        self._client.disconnect()
        self._client.loop_stop()
