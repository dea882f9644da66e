/**
 * The 150 classes of ADE20K's scene parsing benchmark (Zhou et al. 2017), in id order. The name after a colon is the
 * NYU40 class that it maps to; outdoor classes have none.
 */
const CLASS_TABLE_TEXT = `wall:wall, building:otherstructure, sky, floor:floor, tree, ceiling:ceiling, road, bed:bed,
  windowpane:window, grass, cabinet:cabinet, sidewalk, person:person, earth, door:door, table:table, mountain,
  plant:otherprop, curtain:curtain, chair:chair, car, water, painting:picture, sofa:sofa, shelf:shelves, house, sea,
  mirror:mirror, rug:floor mat, field, armchair:chair, seat:chair, fence:otherstructure, desk:desk, rock,
  wardrobe:cabinet, lamp:lamp, bathtub:bathtub, railing:otherstructure, cushion:pillow, base:otherfurniture, box:box,
  column:otherstructure, signboard:otherprop, chest of drawers:dresser, counter:counter, sand, sink:sink, skyscraper,
  fireplace:otherstructure, refrigerator:refrigerator, grandstand, path, stairs:otherstructure, runway,
  case:otherfurniture, pool table:otherfurniture, pillow:pillow, screen door:door, stairway:otherstructure, river,
  bridge, bookcase:bookshelf, blind:blinds, coffee table:table, toilet:toilet, flower:otherprop, book:books, hill,
  bench:otherfurniture, countertop:counter, stove:otherprop, palm, kitchen island:otherfurniture, computer:otherprop,
  swivel chair:chair, boat, bar:counter, arcade machine:otherfurniture, hovel, bus, towel:towel, light:otherprop, truck,
  tower, chandelier:otherprop, awning, streetlight, booth:otherstructure, television receiver:television, airplane,
  dirt track, apparel:clothes, pole:otherstructure, land, bannister:otherstructure, escalator:otherstructure,
  ottoman:otherfurniture, bottle:otherprop, buffet:cabinet, poster:picture, stage:otherstructure, van, ship, fountain,
  conveyer belt:otherstructure, canopy:otherfurniture, washer:otherfurniture, plaything:otherprop, swimming pool,
  stool:otherprop, barrel:otherprop, basket:otherprop, waterfall, tent:otherprop, bag:bag, minibike,
  cradle:otherfurniture, oven:otherprop, ball:otherprop, food:otherprop, step:otherstructure, tank:otherprop,
  trade name:otherprop, microwave:otherprop, pot:otherprop, animal:otherprop, bicycle:otherprop, lake,
  dishwasher:otherstructure, screen:otherstructure, blanket:otherprop, sculpture:otherprop, hood:otherstructure,
  sconce:lamp, vase:otherprop, traffic light, tray:otherprop, ashcan:otherfurniture, fan:otherprop, pier,
  crt screen:otherprop, plate:otherprop, monitor:otherprop, bulletin board:otherprop, shower:otherstructure,
  radiator:otherfurniture, glass:otherprop, clock:otherprop, flag:otherprop`;

export const ADE20K_TABLE = CLASS_TABLE_TEXT.split(/,\s+/).map(
  (entry) => entry.split(':') as [name: string, nyu40Name?: string],
);
