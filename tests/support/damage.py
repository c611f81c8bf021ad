"""What happens to stored files."""


def zero_block(path, offset=100):
    """Zero up to 4 KiB in place, keeping the file's size."""
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(max(0, min(4096, path.stat().st_size - offset))))


def truncate(path):
    path.write_bytes(path.read_bytes()[:-1])


def delete(path):
    path.unlink()


def film_file(data_dir, job, frame=1):
    return data_dir / "blobs/jobs" / job / "films" / str(frame)
