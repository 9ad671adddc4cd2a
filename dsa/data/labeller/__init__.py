"""Labels from another simulator, which is dear to run: the folders that ask for them, the calls and the answers.

The folders are the only state, so a case that was answered is never asked again, whatever was killed in between.
"""
