def moving_beats(frames):
    return 0, len(list(frames)) - 1
