"""The shader record, and the images and texture programs that give its inputs."""
