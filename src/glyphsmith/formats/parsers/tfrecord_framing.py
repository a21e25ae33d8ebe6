"""TFRecord's framing and its `Example` message, without TensorFlow.

A record is its length, a checksum of that, its content, and a checksum of that.
"""

import io
import struct
import zlib
from functools import cache
from typing import IO, Any

import google_crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

MOST_RECORD_BYTES = 256 << 20

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class RecordError(Exception):
    """`is_final` means that the next record's place is unknown, so the rest of the file is lost."""

    def __init__(self, cause: str, is_final: bool) -> None:
        super().__init__(cause)
        self.is_final = is_final


def _checksum(content: bytes) -> int:
    crc: int = google_crc32c.value(content)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def starts_with_record(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == _checksum(head[:8])


def is_compressed(head: bytes) -> bool:
    """TensorFlow compresses a whole shard, as one gzip or zlib stream."""
    try:
        return not starts_with_record(head) and starts_with_record(
            zlib.decompressobj(_GZIP_OR_ZLIB).decompress(head, _HEADER.size)
        )
    except zlib.error:
        return False


class Unpacked(io.RawIOBase):
    """A compressed shard, unpacked as far as it is read. The gzip module would not take zlib's form."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._stream, self._position = file, zlib.decompressobj(_GZIP_OR_ZLIB), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            waiting = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            packed = waiting or self._file.read(io.DEFAULT_BUFFER_SIZE)
            if self._stream.eof:
                if not packed:
                    return 0
                # Shards that were joined into one file are a stream each.
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                content = self._stream.decompress(packed, len(buffer))
            except zlib.error as error:
                raise RecordError(f"the file cannot be unpacked from there on ({error})", is_final=True) from None
            if not (content or packed or self._stream.eof):
                raise RecordError("the file is cut short there", is_final=True)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def next_example(file: IO[bytes]) -> Any:
    """The features of the record at the file's position, by name; or None at the end of the file."""
    header = file.read(_HEADER.size)
    if not header:
        return None
    if len(header) < _HEADER.size:
        raise RecordError("the file is cut short there", is_final=True)
    size, checksum = _HEADER.unpack(header)
    if checksum != _checksum(header[:8]):
        raise RecordError("its length fails its checksum, so the rest of the file cannot be read", is_final=True)
    if size > MOST_RECORD_BYTES:
        raise RecordError(f"it has {size:,} bytes, and the limit is {MOST_RECORD_BYTES:,}", is_final=True)
    content, trailer = file.read(size), file.read(_CHECKSUM_BYTES)
    if len(trailer) < _CHECKSUM_BYTES:
        raise RecordError("the file is cut short there", is_final=True)
    if int.from_bytes(trailer, "little") != _checksum(content):
        raise RecordError("its content fails its checksum", is_final=False)
    try:
        return _example_class().FromString(content).features.feature
    except DecodeError:
        raise RecordError("it is not an Example", is_final=False) from None


@cache
def _example_class() -> Any:
    """The parts of TensorFlow's example.proto that hold bytes and whole numbers."""
    kinds = descriptor_pb2.FieldDescriptorProto
    proto = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")

    def add(message: Any, name: str, number: int, kind: Any, repeated: bool = False) -> None:
        typed = {"type": kinds.TYPE_MESSAGE, "type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
        message.field.add(
            name=name, number=number, label=kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL, **typed
        )

    add(proto.message_type.add(name="BytesList"), "value", 1, kinds.TYPE_BYTES, repeated=True)
    add(proto.message_type.add(name="Int64List"), "value", 1, kinds.TYPE_INT64, repeated=True)
    feature = proto.message_type.add(name="Feature")
    add(feature, "bytes_list", 1, "BytesList")
    add(feature, "int64_list", 3, "Int64List")
    features = proto.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry", options={"map_entry": True})
    add(entry, "key", 1, kinds.TYPE_STRING)
    add(entry, "value", 2, "Feature")
    add(features, "feature", 1, "Features.FeatureEntry", repeated=True)
    add(proto.message_type.add(name="Example"), "features", 1, "Features")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(proto)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
