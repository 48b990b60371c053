"""A floor plan as a Gazebo model."""

from __future__ import annotations

from hpomdp_localizer.sim.plan import Box, Plan

_MODEL = """\
<?xml version="1.0"?>
<!-- Written by `python -m hpomdp_localizer.sim.example config`. -->
<sdf version="1.9">
  <model name="building">
    <static>true</static>
    <link name="walls_and_furniture">
{parts}
    </link>
  </model>
</sdf>
"""
_MATERIAL = "<material><ambient>0.7 0.7 0.7 1</ambient><diffuse>0.7 0.7 0.7 1</diffuse></material>"


def model_sdf(plan: Plan) -> str:
    """A static model named `building`, whose frame is the map frame."""
    parts = []
    for number, box in enumerate(plan.boxes):
        shape = _shape(box)
        parts.append(f'      <collision name="solid_{number}">{shape}</collision>')
        parts.append(f'      <visual name="box_{number}">{shape}{_MATERIAL}</visual>')
    return _MODEL.format(parts="\n".join(parts))


def _shape(box: Box) -> str:
    centre = f"{(box.left + box.right) / 2:g} {(box.bottom + box.top) / 2:g} {box.height / 2:g}"
    size = f"{box.right - box.left:g} {box.top - box.bottom:g} {box.height:g}"
    return f"<pose>{centre} 0 0 0</pose><geometry><box><size>{size}</size></box></geometry>"
