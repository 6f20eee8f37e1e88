"""The Python package under threads, asyncio, Ctrl-C, and every order of closing."""

import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from python_rig import output_of, start_python
from scripted_model import REPLY
from server_rig import ENDLESS, HELLO, PATIENCE, wait_for

from gunnel import GunnelError, load, load_async

SHORT = {**ENDLESS, "n": 1}


@pytest.fixture(scope="module")
def engine(scripted):
    with load(scripted, parallel=4) as loaded:
        yield loaded


def wait_for_replies(engine, count):
    wait_for(lambda: (status := engine.status()).running + status.waiting == count)


def counting(digit, length):
    return "".join(str((digit + 1 + step) % 10) for step in range(length))


def test_threads_share_the_steps_with_a_reply_that_goes_on(engine):
    def count(digit):
        return engine.completions.create(prompt=str(digit), max_tokens=20).choices[0].text

    with engine.completions.create(**SHORT, stream=True), ThreadPoolExecutor(10) as pool:
        logits = pool.submit(engine.logits, engine.tokenize("0"))
        assert list(pool.map(count, range(10))) == [counting(digit, 20) for digit in range(10)]
        assert [logits.result().argmax()] == engine.tokenize("1")
        assert engine.status().running == 1
    wait_for_replies(engine, 0)


def test_tasks_share_the_steps_and_cancelling_one_stops_its_reply(engine):
    async def count(digit):
        stream = await engine.aio.completions.create(prompt=str(digit), max_tokens=20, stream=True)
        return "".join([chunk.choices[0].text async for chunk in stream])

    async def main():
        endless = asyncio.create_task(engine.aio.completions.create(**SHORT))
        assert await asyncio.gather(*map(count, range(6))) == [counting(digit, 20) for digit in range(6)]
        assert (await engine.aio.chat.completions.create(messages=HELLO)).choices[0].message.content == REPLY
        assert [(await engine.aio.logits(engine.tokenize("0"))).argmax()] == engine.tokenize("1")
        assert engine.status().running == 1
        endless.cancel()
        with pytest.raises(asyncio.CancelledError):
            await endless

    asyncio.run(main())
    assert_stopped(engine)


def assert_stopped(engine):
    """A reply that was not cancelled would outlast this one."""
    engine.completions.create(prompt="0", max_tokens=2)
    assert (engine.status().running, engine.status().waiting) == (0, 0)


def test_leaving_the_loop_stops_the_reply(engine):
    for _ in engine.completions.create(**ENDLESS, stream=True):
        break
    assert_stopped(engine)


def test_a_stream_outlives_its_event_loop(engine):
    async def start():
        stream = await engine.aio.completions.create(**SHORT, stream=True)
        await anext(stream)
        return stream

    async def go_on(stream):
        async with stream:
            async for chunk in stream:
                if chunk.choices[0].text == "0":
                    return True
        return False

    assert asyncio.run(go_on(asyncio.run(start())))
    assert_stopped(engine)


def test_closing_wakes_every_caller(scripted):
    engine = asyncio.run(load_async(scripted, parallel=4))
    with ThreadPoolExecutor(2) as pool:
        whole = pool.submit(engine.completions.create, **SHORT)
        streamed = pool.submit(list, engine.completions.create(**SHORT, stream=True))
        wait_for_replies(engine, 2)
        engine.close()
        for call in (whole, streamed, pool.submit(engine.tokenize, "late")):
            with pytest.raises(GunnelError, match="closed"):
                call.result(PATIENCE)


CTRL_C = f"""
import sys, threading, time, gunnel
engine = gunnel.load(sys.argv[1], parallel=4)

def announce():
    while not engine.status().running:
        time.sleep(0.01)
    print("running", flush=True)

for stream in (False, True):
    try:
        threading.Thread(target=announce).start()
        list(engine.completions.create(**{ENDLESS}, stream=stream))
    except KeyboardInterrupt:
        pass
    print(engine.completions.create(prompt="0", max_tokens=3).choices[0].text, engine.status().running, flush=True)
"""


def test_ctrl_c_stops_the_reply_and_the_engine_goes_on(scripted):
    process = start_python("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + CTRL_C, scripted)
    watchdog = threading.Timer(PATIENCE, process.kill)
    watchdog.start()
    try:
        for _ in range(2):
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "123 0\n"
        output_of(process)
    finally:
        watchdog.cancel()
        process.kill()


ORDERS = f"""
import gc, itertools, os, sys, threading, gunnel

def read(held):
    try:
        next(held["stream"], None)
    except gunnel.GunnelError as error:
        assert "closed" in str(error)

def drop(name):
    return lambda held: held.pop(name, None)

def close(name):
    return lambda held: name in held and held[name].close()

def start():
    engine = gunnel.load(sys.argv[1], parallel=4)
    return dict(engine=engine, stream=engine.completions.create(**{ENDLESS}, stream=True))

# Nothing can follow the dropping of the same object, so these are all the orders.
orders = [
    order
    for engine in ([drop("engine")], [close("engine"), drop("engine")])
    for stream in ([drop("stream")], [close("stream"), drop("stream")])
    for order in itertools.permutations(engine + stream)
    if all([step for step in order if step in steps] == steps for steps in (engine, stream))
]
for order in orders:
    held = start()
    for step in order:
        step(held)
        if "stream" in held:
            read(held)
    gc.collect()
    for thread in threading.enumerate()[1:]:
        thread.join()
print(len(orders), flush=True)

# The program and a fork of it end with a reply under way, and a thread that waits for it.
held = start()
threading.Thread(target=lambda: [read(held) for _ in range(10**9)], daemon=True).start()
if not os.fork():
    try:
        held["engine"].tokenize("forked")
    except gunnel.GunnelError as error:
        held["engine"].close()
        print("fork" in str(error), flush=True)
    os._exit(0)
os.wait()
"""


def test_every_order_of_closing_ends_the_threads(scripted):
    assert output_of(start_python(ORDERS, scripted)).split() == ["14", "True"]
