"""Write a results directory from your own frames and poses: python own_frames.py DIRECTORY

`warmtrace review DIRECTORY` can run at the same time. The frames here are simulated.
"""

import sys

import warmtrace
from warmtrace.lab.simulate.scenes import scene

with warmtrace.SearchSession(sys.argv[1], name="sortie-1") as session:
    for pair in scene("crossing", visible=None, duration_s=2).frames():
        session.update(pair.time_s, thermal=pair.thermal.grey, pose=pair.thermal.pose)
    search = session.close()

for person in search.people:
    print(f"person {person.id}: {person.tier} at {person.latitude:.6f}, {person.longitude:.6f}")
