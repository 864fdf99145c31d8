"""One module for each contender, imported only in that contender's own processes.

Each has a generator `batches(job)` that yields `(images, labels)` without end. One that needs a
server is also a program, which takes the job as its argument and calls `serving.announce`.
"""
