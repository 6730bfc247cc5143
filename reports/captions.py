"""A caption's first sentence is its title."""

from dataclasses import replace

from reports.blocks import Block, Paragraph, Section


def split_caption(caption: str) -> tuple[str, str]:
    """The title, and the rest."""
    title, stop, rest = caption.partition(". ")
    return title + stop.strip(), rest


def tagged(section: Section, tag: str) -> Section:
    """With the tag in each title, where it goes along when a table or figure is exported."""

    def one(block: Block) -> Block:
        if isinstance(block, Paragraph):
            return block
        title, rest = split_caption(block.caption)
        return replace(block, caption=f"{title.removesuffix('.')} ({tag}). {rest}".strip())

    return Section(section.title, [one(block) for block in section.blocks]) if tag else section
