//! The colours of charts.

use plotters::style::RGBColor;

/// Most colour-blind readers can tell these apart too.
pub const COLOURS: [RGBColor; 6] = [
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];
pub const GREY: RGBColor = RGBColor(130, 130, 130);
