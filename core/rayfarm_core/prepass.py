"""Work that is done once for a whole frame, before some of its samples. Plain data.

`launch` lists a scene's prepasses and runs them; `plan` spreads them over the cores.
"""

from dataclasses import dataclass

# A result may hold a sample's index under this key. The later prepasses of its kind that begin
# before that sample would then give tiles the same data, and need not be built.
VALID_UNTIL = "valid_until"
EVERY_SAMPLE = 2**62


@dataclass(frozen=True)
class Prepass:
    """Tasks trace ranges of its numbered paths, and one more task turns their parts into a result.

    The samples from `first_sample` on use that result, up to the next prepass of the same kind.
    Nothing here may depend on the sample total, the crop or the clock. A result must suit the
    same view at any size, since an estimate builds it for a smaller frame.
    """

    kind: str  # A key of `launch.prepasses.PREPASS_KINDS`.
    first_sample: int
    paths: int
    reads: tuple[str, ...] = ()  # Kinds. It gets the result of each one's latest earlier prepass.
    is_summed: bool = False  # Its parts are integers to add up. Otherwise they join in path order.
    is_for_tiles: bool = True  # If not, only other prepasses read its result.
    stage: int = 0  # Tells apart those of one kind that have the same `first_sample`.

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.first_sample}" + (f".{self.stage}" if self.stage else "")
