import re
from xml.etree import ElementTree

import numpy as np

from studyrun.reporting.drawing import figure, figure_files

LABEL = 'x="0.123456" d="1.98765"'


def draw(panels):
    panels[0].plot([1, 2, 3], [0.123456, 2 / 3, 0.9], marker="o")
    panels[0].set_title(LABEL)


def test_a_pages_figure_is_smaller_than_matplotlibs_and_draws_the_same():
    plain, compact = figure_files(draw, ["svg"])["svg"], figure(draw, "").svg
    assert len(compact) < 0.9 * len(plain)
    elements = [list(ElementTree.fromstring(svg).iter()) for svg in (plain, compact)]
    assert LABEL in [element.text for element in elements[1]]
    for before, after in zip(*elements, strict=True):
        assert (before.tag, (before.text or "").strip()) == (after.tag, (after.text or "").strip())
        for name, value in before.attrib.items():
            if value != after.attrib[name]:
                numbers = (re.findall(r"-?[\d.]+", text) for text in (value, after.attrib[name]))
                np.testing.assert_allclose(*np.array(list(numbers), float), atol=0.01)
