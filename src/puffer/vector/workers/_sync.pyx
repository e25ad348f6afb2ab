"""Shared memory, and messages through it. The waiting and waking are in csrc/os."""

import os

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetFromErrno
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap

from puffer.errors import InvalidValue


cdef extern from "os/counter.h" nogil:
    enum:
        PF_COUNTER_ALIGNMENT

    ctypedef struct pf_counter:
        int32_t code
        int64_t size

    ctypedef struct pf_cursor:
        pf_counter *counter
        uint32_t seen

    ctypedef struct pf_waiter:
        uint32_t never_spins

    ctypedef struct pf_notifier:
        pf_waiter *waiter
        const pf_waiter *leader
        int64_t spin
        int read_fd
        int write_fd

    int pf_current_core()
    bint pf_has_news(const pf_cursor *cursor)
    void pf_post(pf_counter *counter, int32_t code, int64_t size, const pf_notifier *notifier)
    bint pf_wait(pf_notifier *notifier, pf_cursor **cursors, int count, int64_t timeout)


cdef extern from "<stdatomic.h>" nogil:
    enum:
        memory_order_acquire

    void atomic_thread_fence(int order)


cdef enum:
    INLINE_BYTES = 65536

# A process's file holds its notifier, its progress, and then its channels. Each channel is two
# counters and room for one message.
HEADER_BYTES = sizeof(pf_waiter) + PF_COUNTER_ALIGNMENT
CHANNEL_BYTES = 2 * PF_COUNTER_ALIGNMENT + INLINE_BYTES
# Longer messages go further on in the same file, which is sparse. Unlike a pipe, a file never
# makes the sender wait for the reader, so no message can hang either side.
MAX_MESSAGE_BYTES = 2**34


cdef class Mapping:
    """`size` bytes of a file from `offset`, shared. Unlike `mmap.mmap`, it holds no descriptor."""

    cdef char *start
    cdef Py_ssize_t size

    def __cinit__(self, int fd, Py_ssize_t size, int64_t offset=0):
        cdef void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset)
        if start == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.start, self.size = <char *>start, size

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self):
        if self.start:
            munmap(self.start, self.size)


def current_core():
    """The one that this thread is on, or -1 if the system does not say."""
    return pf_current_core()


def acquire():
    """What is read after this call is no older than a mark or counter that was read before it."""
    atomic_thread_fence(memory_order_acquire)


def progress(Mapping memory not None):
    """Two int32s in which a worker says what it is doing: an env's index and a command's code."""
    return memoryview(memory)[sizeof(pf_waiter) : sizeof(pf_waiter) + 8].cast("i")


cdef class Notifier:
    """Wakes one process. It lives at the start of `memory`, and uses `pipe` if given one.

    A wait spins for `spin` seconds before it sleeps.
    """

    cdef pf_notifier handle
    cdef Notifier leader
    cdef Mapping memory

    def __cinit__(self, Mapping memory not None, pipe, double spin):
        self.memory = memory
        self.handle.waiter = <pf_waiter *>memory.start
        self.handle.spin = <int64_t>(spin * 1e9)
        self.handle.read_fd, self.handle.write_fd = pipe or (-1, -1)

    def spin_with(self, Notifier leader not None):
        """From now on, spin a while longer in each wait if the owner of `leader` is waiting too."""
        self.leader, self.handle.leader = leader, leader.handle.waiter

    def allow_spinning(self, bint is_allowed):
        """For every wait of its owner, whichever process calls this."""
        self.handle.waiter.never_spins = not is_allowed

    def wait(self, list channels not None, double seconds):
        """Wait at most `seconds` for a message on any of `channels`; say whether there is one."""
        cdef int count = len(channels)
        cdef bint done
        cdef pf_cursor **cursors = <pf_cursor **>PyMem_Malloc(count * sizeof(pf_cursor *))
        if not cursors:
            raise MemoryError
        held = tuple(channels)  # keeps the cursors alive while the GIL is released
        try:
            for i in range(count):
                cursors[i] = &(<SharedChannel?>held[i]).inbox
            with nogil:
                done = pf_wait(&self.handle, cursors, count, <int64_t>(seconds * 1e9))
        finally:
            PyMem_Free(cursors)
        PyErr_CheckSignals()
        return done


cdef class SharedChannel:
    """One end of channel `index` in a worker's file. The ends take turns, and the parent begins.

    A message is an integer code and some bytes. `peer` is the notifier of the other end.
    """

    cdef pf_cursor inbox
    cdef pf_counter *outbox
    cdef char *room
    cdef Mapping memory
    cdef Notifier peer
    cdef object fd, overflow
    cdef readonly bint expecting  # it is the other end's turn, or its message is unread

    def __cinit__(self, Mapping memory not None, fd, index, Notifier peer not None, bint is_parent):
        cdef Py_ssize_t offset = HEADER_BYTES + index * CHANNEL_BYTES
        if not HEADER_BYTES <= offset <= memory.size - CHANNEL_BYTES:
            raise IndexError(f"there is no channel {index}")
        cdef pf_counter *counters = <pf_counter *>(memory.start + offset)
        self.inbox.counter, self.outbox = &counters[is_parent], &counters[not is_parent]
        self.room = <char *>&counters[2]
        self.memory, self.peer, self.fd = memory, peer, fd
        self.overflow = (index + 1) * MAX_MESSAGE_BYTES
        self.expecting = not is_parent

    @property
    def ready(self):
        """Whether a message is waiting."""
        return pf_has_news(&self.inbox)

    @property
    def code(self):
        """The code of the message that is waiting, or None."""
        return self.inbox.counter.code if pf_has_news(&self.inbox) else None

    @property
    def turn(self):
        """How many messages have been received, modulo 2**32."""
        return self.inbox.seen

    def send(self, int code, bytes payload not None=b""):
        cdef Py_ssize_t size = len(payload)
        if self.expecting:
            raise RuntimeError("a message was sent out of turn")
        if size <= INLINE_BYTES:
            memcpy(self.room, <char *>payload, size)
        elif size > MAX_MESSAGE_BYTES:
            raise InvalidValue(f"a message of {size:,} bytes is too long to send between processes")
        else:
            done = 0
            while done < size:
                done += os.pwrite(self.fd, memoryview(payload)[done:], self.overflow + done)
        self.expecting = True
        pf_post(self.outbox, code, size, &self.peer.handle)

    def receive(self):
        """The waiting message, as (code, payload)."""
        if not pf_has_news(&self.inbox):
            raise RuntimeError("no message is waiting")
        cdef int64_t size = self.inbox.counter.size
        if size <= INLINE_BYTES:
            payload = PyBytes_FromStringAndSize(self.room, size)
        else:
            payload = b""
            while len(payload) < size:
                piece = os.pread(self.fd, size - len(payload), self.overflow + len(payload))
                if not piece:
                    raise EOFError("a message between processes was cut short")
                payload += piece
        self.inbox.seen += 1
        self.expecting = False
        return self.inbox.counter.code, payload
