import os

# Each session compiles, and the user's cache stays as it is. Its own tests give it a folder.
os.environ["BRAZE_CACHE_MIB"] = "0"
