//! Lays panes out so that their pictures are as large as the room allows.

use egui::{Rect, Vec2, vec2};

pub const GAP: f32 = 8.0;

/// The room that panes have, and what each must hold.
#[derive(Clone, Copy)]
pub struct Grid {
    pub area: Rect,
    /// The size of the frame.
    pub picture: Vec2,
    /// The height of a pane's title.
    pub head: f32,
}

impl Grid {
    fn cell(self, count: usize, columns: usize) -> Vec2 {
        (self.area.size() + Vec2::splat(GAP)) / vec2(columns as f32, count.div_ceil(columns) as f32)
            - Vec2::splat(GAP)
    }

    fn scale(self, count: usize, columns: usize) -> f32 {
        ((self.cell(count, columns) - vec2(0.0, self.head)) / self.picture).min_elem()
    }

    /// The number of columns at which the pictures come out largest.
    fn columns(self, count: usize) -> usize {
        (1..=count).rev().max_by(|&a, &b| self.scale(count, a).total_cmp(&self.scale(count, b))).unwrap_or(1)
    }

    /// Whether one more pane would make the others no smaller.
    pub fn has_a_place_left(self, count: usize) -> bool {
        self.scale(count + 1, self.columns(count + 1)) >= self.scale(count, self.columns(count))
    }

    /// Panes that `fill` take all of the room. Others have the frame's shape, and stand in its middle.
    pub fn panes(self, count: usize, fill: bool) -> Vec<Rect> {
        let columns = self.columns(count);
        let cell = self.cell(count, columns);
        let snug = self.picture * self.scale(count, columns) + vec2(0.0, self.head);
        // A frame that is a sliver would leave no room for a title or a message.
        let size =
            if fill { cell } else { snug.max(cell.min(vec2(260.0, 140.0))) }.max(Vec2::splat(40.0)).floor();
        let pitch = size + Vec2::splat(GAP);
        let place = |index: usize| {
            let (row, column) = (index / columns, index % columns);
            let counts = vec2(columns.min(count - row * columns) as f32, count.div_ceil(columns) as f32);
            let corner = self.area.center() - (counts * pitch - Vec2::splat(GAP)) / 2.0;
            Rect::from_min_size((corner + vec2(column as f32, row as f32) * pitch).round(), size)
        };
        (0..count).map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_has_its_frames_shape_and_stays_in_the_room() {
        let area = Rect::from_min_size(egui::pos2(10.0, 10.0), vec2(1300.0, 620.0));
        for (picture, count) in [vec2(16.0, 9.0), vec2(3.0, 4.0)]
            .into_iter()
            .flat_map(|picture| (1..=4).map(move |count| (picture, count)))
        {
            for pane in (Grid { area, picture, head: 26.0 }).panes(count, false) {
                let aspect = pane.width() / (pane.height() - 26.0);
                assert!(
                    (aspect / (picture.x / picture.y) - 1.0).abs() < 0.01
                        && area.expand(1.0).contains_rect(pane)
                );
            }
        }
    }
}
