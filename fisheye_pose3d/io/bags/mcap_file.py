"""An MCAP file that is complete after every `flush`. The libraries' writers complete one only on closing."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.writer import MCAP0_MAGIC

from fisheye_pose3d.io.outputs import GrowingFile


class McapFile:
    """Each flush writes a chunk and a short summary. The chunks' index grows, so it waits for `close`."""

    def __init__(self, path: Path) -> None:
        self.counts: Counter[int] = Counter()
        """The messages in the file, by channel."""
        self.start_ns, self.end_ns = 2**63 - 1, 0
        self._file = GrowingFile(path)
        self._schemas: list[records.Schema] = []
        self._channels: list[records.Channel] = []
        self._chunks: list[records.ChunkIndex] = []
        self._waiting: list[records.McapRecord] = []

    def add_channel(self, topic: str, kind: str, definition: str, qos: str) -> int:
        number = len(self._channels) + 1
        self._schemas.append(records.Schema(number, definition.encode(), "ros2msg", kind))
        self._channels.append(records.Channel(number, topic, "cdr", {"offered_qos_profiles": qos}, number))
        self._waiting += [self._schemas[-1], self._channels[-1]]
        return number

    def add_message(self, channel: int, logged_ns: int, data: bytes) -> None:
        self._waiting.append(records.Message(channel, logged_ns, data, logged_ns, 0))

    def flush(self) -> None:
        content, places = RecordBuilder(), defaultdict(list)
        for record in self._waiting:
            if isinstance(record, records.Message):
                places[record.channel_id].append((record.log_time, content.count))
            record.write(content)
        data, self._waiting = bytes(content.end()), []
        times_ns = [logged_ns for found in places.values() for logged_ns, _ in found]
        first_ns, last_ns = min(times_ns), max(times_ns)

        head = b"" if self._file.size else MCAP0_MAGIC + _packed([records.Header("ros2", "fisheye-pose3d")])
        chunk = _packed([records.Chunk("", data, last_ns, first_ns, zlib.crc32(data), len(data))])
        start, indexes, offsets = self._file.size + len(head), b"", {}
        for channel, found in places.items():
            offsets[channel] = start + len(chunk) + len(indexes)
            indexes += _packed([records.MessageIndex(channel, found)])
            self.counts[channel] += len(found)
        self.start_ns, self.end_ns = min(self.start_ns, first_ns), max(self.end_ns, last_ns)
        self._chunks.append(
            records.ChunkIndex(
                chunk_length=len(chunk),
                chunk_start_offset=start,
                compression="",
                compressed_size=len(data),
                uncompressed_size=len(data),
                message_start_time=first_ns,
                message_end_time=last_ns,
                message_index_length=len(indexes),
                message_index_offsets=offsets,
            )
        )
        self._append(head + chunk + indexes, [])

    def close(self) -> None:
        if self._chunks:
            self._append(b"", self._chunks)

    def _append(self, data: bytes, index: list[records.ChunkIndex]) -> None:
        statistics = records.Statistics(
            attachment_count=0,
            metadata_count=0,
            schema_count=len(self._schemas),
            channel_count=len(self._channels),
            chunk_count=len(self._chunks),
            channel_message_counts=self.counts,
            message_count=self.counts.total(),
            message_start_time=self.start_ns,
            message_end_time=self.end_ns,
        )
        data_end = _packed([records.DataEnd(0)])
        footer = records.Footer(self._file.size + len(data) + len(data_end), 0, 0)
        summary = _packed([*self._schemas, *self._channels, *index, statistics, footer])
        self._file.append(data, data_end + summary + MCAP0_MAGIC)


def _packed(some: Iterable[records.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in some:
        record.write(builder)
    return bytes(builder.end())
