"""An event loop in a thread, which stands for one service's process."""

import asyncio
import contextlib
import threading


class ServiceThread(threading.Thread):
    def __init__(self, name):
        super().__init__(name=name, daemon=True)
        self.loop = asyncio.new_event_loop()
        self.on_stop = contextlib.AsyncExitStack()
        self.start()

    def run(self):
        asyncio.set_event_loop(self.loop)
        self.loop.run_forever()

    def begin(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def call(self, work):
        async def without_exit():
            try:
                return await work
            except SystemExit as error:
                raise RuntimeError(f"the {self.name} exits") from error

        return self.begin(without_exit()).result(120)

    def stop(self):
        async def end_everything():
            await self.on_stop.aclose()
            while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

        self.call(end_everything())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.join()
        self.loop.close()
