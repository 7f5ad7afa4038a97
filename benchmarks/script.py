"""The scripts share these functions for their command lines and their printed tables."""

import argparse

import numpy as np


def parser_for(doc):
    return argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)


def parse_parts(parser, names, default=None):
    """Parse the command line. Its `parts` are some of `names`: by default, all of them."""
    parser.add_argument("parts", nargs="*", default=default or [*names], help="\n".join(names))
    args = parser.parse_args()
    if unknown := [part for part in args.parts if part not in names]:
        parser.error(f"{unknown[0]!r} is not one of {[*names]}")
    return args


def run_parts(doc, parts):
    """Call those functions in the dict `parts` that the command line names."""
    for part in parse_parts(parser_for(doc), parts).parts:
        parts[part]()


def show(title, frame, floatfmt=",.2f"):
    print(f"\n{title}\n\n{frame.to_markdown(floatfmt=floatfmt)}", flush=True)


def with_geometric_mean(frame):
    frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    return frame
