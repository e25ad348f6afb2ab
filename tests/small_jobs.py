"""Jobs for a `ProcessRunner` whose handler is `call`. They import little, so it starts quickly."""

import os
import signal
import subprocess
import sys
import threading
import time


class BrokenPart(Exception):
    pass


def call(job, ask):
    return job(ask=ask)


def without_ask(function, *arguments, ask):
    return function(*arguments)


def question(content, ask):
    return ask(content)


def throw(make_error, *arguments, ask):
    raise make_error(*arguments)


def error_with_a_lock():
    return ValueError(threading.Lock())


def arguments():
    return sys.argv


def is_imported(name):
    return name in sys.modules


def save_on_sigterm(path, ask):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    ask("ready")
    signal.sigwait([signal.SIGTERM])
    time.sleep(0.2)
    path.touch()


def hang_with_a_helper(ask):
    helper = subprocess.Popen(["sleep", "600"])
    ask([os.getpid(), helper.pid])
    time.sleep(600)
