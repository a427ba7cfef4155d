"""The cache on disk, which lets a process build and run a graph without loading the compiler.

The compiler's answer to a call depends only on its build and on the calls before. So the answers
are kept, and given again for as long as the calls are the same. The first call that is new loads
the compiler, which then catches up on the earlier ones. No rule about shapes or types is here.

    store.py      the folder and its settings
    origin.py     which compiler and plugins an entry comes from
    answers.py    questions that belong to no graph
    journal.py    the calls that built a graph, with their answers
    builder.py    stands in for the compiler's Builder
    artifacts.py  compiled code
"""
