# Three floors with one plan, and a lift at the west end of each hall. Floors 7 and 8 are one
# sub-model, so only a cue or a ride from floor 9 tells them apart. Floor 9 shares their
# transitions, but has its own emissions and a poster.
#
#         lab      office
#          |         |
#   lift - + - - - - + - hall

levels: [floor, corridor, cell]
actions: [forward, turn_left, turn_right, lift_up, lift_down]
orientation: true
carried_off: 1e-4

sensors:
  walls: {percept: walls, accuracy: 0.95}
  sign: {symbols: [none, lift, poster], accuracy: 0.9, looks: {plain: none}, default: plain}

states:
  floor_7: {model: offices, elevation: 0}
  floor_8: {model: offices, elevation: 3.5}
  floor_9: {model: offices_with_poster, elevation: 7}

links:
  - {action: lift_up, from: floor_7/hall/1, to: {floor_8/hall/1: 0.9}}
  - {action: lift_up, from: floor_8/hall/1, to: {floor_9/hall/1: 0.9}}
  - {action: lift_down, from: floor_9/hall/1, to: {floor_8/hall/1: 0.9}}
  - {action: lift_down, from: floor_8/hall/1, to: {floor_7/hall/1: 0.9}}

models:
  offices:
    corridors:
      hall: {length: 8, emits: {1: {sign: lift}}}
      lab: {length: 3, direction: north}
      office: {length: 4, direction: north}
    joins:
      - [hall/3, lab]
      - [hall/7, office]
    success: 0.9

  offices_with_poster:
    like: offices
    share: transitions
    emits:
      hall/5: {sign: poster}
