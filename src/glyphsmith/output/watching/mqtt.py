"""Publishing events to an MQTT broker."""

import sys
import threading
from queue import Empty, SimpleQueue
from urllib.parse import SplitResult, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from glyphsmith.core.messages import GlyphsmithError, RefusedError, count, log

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TOPIC = "glyphsmith/events"
_PATIENCE_SECONDS, _MOST_WAITING = 5, 10_000
_NO_ANSWER, _OTHER_VERSION = "it does not answer as a broker", "Unsupported protocol version"
_FORM = "Write it as mqtt://user:password@host:1883/topic, with / ? # in a password as %2F %3F %23."


class Publisher:
    """While the broker is away, events wait in memory. Each is delivered at least once."""

    def __init__(self, address: str) -> None:
        try:
            url = urlsplit(address)
            host, port = url.hostname, url.port or _PORTS[url.scheme]
            # A slash in a password would put a part of it in the host, and the rest in the topic.
            if not host or url.scheme not in _PORTS or "@" in url.path or "?" in address or "#" in address:
                raise ValueError
        except (ValueError, KeyError):
            raise RefusedError(f"The broker's address cannot be understood. {_FORM}") from None
        self._name, self._topic = f"{host}:{port}", unquote(url.path).strip("/") or _TOPIC
        if set(self._topic) & set("+#"):
            raise RefusedError("A topic to publish to cannot hold + or #. Give one such as gate/plates.")
        self._waiting, self._lost, self._changed = 0, 0, threading.Condition()
        self._refusal = ""
        # Only in version 5 can a broker say that it has refused a message.
        cause = self._connect(url, host, port, MQTTProtocolVersion.MQTTv5)
        if cause in (_NO_ANSWER, _OTHER_VERSION):
            cause = self._connect(url, host, port, MQTTProtocolVersion.MQTTv311)
            if not cause:
                log.warning("The broker at %s has no MQTT 5, so it cannot say if it refuses an event.", self._name)
        if cause:
            raise RefusedError(f"Cannot connect to the broker at {self._name}: {cause}. Check its address and account.")
        self._is_connected, client = True, self._client
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._note(not reason.is_failure)
        client.on_disconnect = lambda *_: self._note(False)
        client.on_publish = lambda _client, _data, _number, reason, _properties: self._count_answer(reason)

    def _connect(self, url: SplitResult, host: str, port: int, version: MQTTProtocolVersion) -> str:
        """Gives the cause if it fails."""
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=version)
        client.max_queued_messages_set(_MOST_WAITING)
        client.reconnect_delay_set(1, 8)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set()
        causes = SimpleQueue[str]()
        client.on_connect = lambda _client, _data, _flags, reason, _: causes.put(str(reason) * reason.is_failure)
        client.on_disconnect = lambda *_: causes.put(_NO_ANSWER)
        try:
            client.connect(host, port)
            client.loop_start()
            cause = causes.get(timeout=_PATIENCE_SECONDS)
        except OSError as error:
            cause = error.strerror or str(error)
        except Empty:
            cause = _NO_ANSWER
        if cause:
            client.disconnect()
            client.loop_stop()
        return cause

    def _note(self, is_connected: bool) -> None:
        if is_connected and not self._is_connected:
            log.info("The broker at %s is back.", self._name)
        elif self._is_connected and not is_connected:
            log.warning("Lost the broker at %s. Events wait until it is back.", self._name)
        self._is_connected = is_connected

    def _count_answer(self, reason: ReasonCode) -> None:
        if reason.is_failure and not self._refusal:
            self._refusal = str(reason)
            log.warning("The broker at %s refuses the topic %s: %s.", self._name, self._topic, reason)
        with self._changed:
            self._waiting -= 1
            self._lost += reason.is_failure
            self._changed.notify()

    def publish(self, message: str) -> None:
        is_full = self._client.publish(self._topic, message, qos=1).rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
        if is_full and not self._lost:
            log.warning(
                "%s wait for the broker already, so further ones are only printed.", count(_MOST_WAITING, "event")
            )
        with self._changed:
            self._waiting += not is_full
            self._lost += is_full

    def close(self) -> None:
        """Waits for as long as the broker takes events. Raises `GlyphsmithError` if any is lost."""
        with self._changed:
            while self._waiting > 0 and self._changed.wait(_PATIENCE_SECONDS):
                pass
        self._is_connected = False
        self._client.disconnect()
        self._client.loop_stop()
        if lost := self._lost + self._waiting:
            # Only the last error is shown.
            if isinstance(earlier := sys.exception(), GlyphsmithError):
                log.warning("%s", earlier)
            remedy = (
                f"Allow this account to publish to {self._topic}." if self._refusal else "Check that it is running."
            )
            raise GlyphsmithError(
                f"{count(lost, 'event')} did not reach the broker at {self._name}, and can be found only among "
                f"those that were printed. {remedy}"
            )
