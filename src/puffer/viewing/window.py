"""A window that shows frames at a steady rate and notes the keys that are pressed."""

import os
from typing import Any, Self

import numpy as np

from puffer.errors import InvalidValue
from puffer.viewing.video import as_rgb

SIDE = 720  # pixels along the longer side, until the user resizes it
_INSTEAD = "to record a policy instead, use `eval --video out.gif`"


class Window:
    def __init__(self, title: str) -> None:
        self._pygame = pygame = _start_pygame()
        self._clock = pygame.time.Clock()
        self._sized = False
        self._held: set[str] = set()
        self._pressed: list[str] = []
        self.is_open = True
        self.set_title(title)

    def set_title(self, title: str) -> None:
        self._pygame.display.set_caption(title)

    def show(self, frame: np.ndarray, fps: float) -> None:
        """Show a frame for its share of a second. Escape, or closing, clears `is_open`."""
        pygame = self._pygame
        picture = pygame.surfarray.make_surface(as_rgb(frame).swapaxes(0, 1))
        if not self._sized:
            size = picture.get_rect().fit((0, 0, SIDE, SIDE)).size
            pygame.display.set_mode(size, pygame.RESIZABLE)
            pygame.key.set_repeat(250, 80)  # ms
            self._sized = True
        screen = pygame.display.get_surface()
        place = picture.get_rect().fit(screen.get_rect())
        screen.fill("black")
        screen.blit(pygame.transform.smoothscale(picture, place.size), place)
        pygame.display.flip()
        self._clock.tick(fps)
        for event in pygame.event.get():
            key = pygame.key.name(event.key) if hasattr(event, "key") else ""
            if event.type == pygame.QUIT or key == "escape":
                self.is_open = False
            elif event.type == pygame.KEYDOWN:
                self._held.add(key)
                self._pressed.append(key)
            elif event.type == pygame.KEYUP:
                self._held.discard(key)

    def take_keys(self) -> tuple[list[str], set[str]]:
        """The keys pressed since the last call, in order, and those that are down now."""
        pressed, self._pressed = self._pressed, []
        return pressed, set(self._held)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pygame.display.quit()


def _start_pygame() -> Any:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        raise InvalidValue(f"a window needs `pip install pygame-ce`; {_INSTEAD}") from None
    try:
        pygame.display.init()
    except pygame.error as error:
        raise InvalidValue(f"cannot open a window ({error}); {_INSTEAD}") from None
    # With no display, SDL quietly falls back to drawing into memory.
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv("SDL_VIDEODRIVER"):
        pygame.display.quit()
        raise InvalidValue(f"there is no display for a window; {_INSTEAD}")
    return pygame
