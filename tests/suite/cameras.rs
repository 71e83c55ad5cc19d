//! Camera faults, through a scripted camera.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use kernelscope::data::{Frame, Size};
use kernelscope::source::camera::{Buffer, Camera, Encoding, Fault, Feed, Layout, Opening};

use crate::support::test_data;

const PATIENCE: Duration = Duration::from_secs(60);
type Bytes = Result<Vec<u8>, Fault>;

/// Gives what it is sent, and tells when it is asked and, by hanging up, when it is let go.
struct Scripted(Receiver<Bytes>, Sender<()>);

impl Camera for Scripted {
    fn capture(&mut self) -> Result<Buffer, Fault> {
        let _ = self.1.send(());
        let bytes = self.0.recv().unwrap_or(Err(Fault::Unplugged))?;
        Ok(Buffer { layout: Layout::plain(Size { width: 2, height: 1 }, Encoding::Grey), bytes })
    }
}

fn scripted(stall: Duration) -> (Feed, Sender<Bytes>, Receiver<()>) {
    let (script, buffers) = channel();
    let (asking, asked) = channel();
    (Feed::start(move |_| Ok(Scripted(buffers, asking)), None, stall), script, asked)
}

fn next(feed: &mut Feed) -> Result<Frame, String> {
    std::iter::repeat_with(|| feed.next(Duration::from_millis(10)).transpose())
        .flatten()
        .next()
        .unwrap()
        .map_err(|cause| cause.to_string())
}

#[test]
fn bad_and_late_frames_are_counted_and_neighbours_stay_paired() {
    let (mut feed, script, asked) = scripted(PATIENCE);
    [vec![1, 1], vec![9], vec![2, 2], vec![3, 3]]
        .into_iter()
        .for_each(|buffer| script.send(Ok(buffer)).unwrap());
    asked.iter().take(5).for_each(drop);
    let frame = next(&mut feed).unwrap();
    assert_eq!(
        (frame.picture.pixels().bytes(), frame.previous_luma().bytes(), feed.info().dropped),
        (&[3, 3][..], &[2, 2][..], 3)
    );
}

#[test]
fn each_fault_has_its_own_message() {
    for (fault, words) in [(Fault::Busy, "busy"), (Fault::Denied, "denied"), (Fault::Absent, "no camera")] {
        let mut feed = Feed::start(move |_| Err::<Scripted, _>(fault), None, PATIENCE);
        assert!(next(&mut feed).err().unwrap().contains(words));
    }
    let (mut feed, script, _) = scripted(PATIENCE);
    drop(script);
    assert!(next(&mut feed).err().unwrap().contains("unplugged"));
    assert!(
        next(&mut Feed::start(|_| -> Result<Scripted, _> { panic!("a driver's bug") }, None, PATIENCE))
            .err()
            .unwrap()
            .contains("a driver's bug")
    );
}

#[test]
fn a_stalled_camera_is_reported_and_can_be_left() {
    let (mut feed, script, asked) = scripted(Duration::from_millis(50));
    assert!(next(&mut feed).err().unwrap().contains("stalled"));
    drop(feed);
    let _ = script.send(Ok(vec![0, 0]));
    assert!(asked.iter().count() <= 1, "it was read again after it had been left");
}

#[test]
fn the_time_that_the_user_takes_to_give_permission_is_no_stall() {
    let (answer, answered) = channel::<()>();
    let (asking, is_asking) = channel();
    let (_script, buffers) = channel();
    let open = move |opening: &Opening| {
        opening.while_asking(|| asking.send(()).map(|()| answered.recv())).unwrap().unwrap();
        Ok(Scripted(buffers, asking))
    };
    let stall = Duration::from_millis(30);
    let mut feed = Feed::start(open, None, stall);
    is_asking.recv().unwrap();
    assert!(matches!(feed.next(4 * stall), Ok(None)));
    assert!(feed.info().note.unwrap().contains("is asking"));
    answer.send(()).unwrap();
    assert!(next(&mut feed).err().unwrap().contains("stalled"));
    assert_eq!(feed.info().note, None);
}

#[test]
fn mjpeg_without_huffman_tables_decodes_and_a_cut_frame_does_not() {
    let Some(path) = test_data("files/mjpeg/mjpeg.jpg") else { return };
    let mut buffer = std::fs::read(path).unwrap();
    let decode = |bytes: &[u8]| {
        Buffer { layout: Layout::plain(Size::HD, Encoding::Mjpeg), bytes: bytes.into() }.decode()
    };
    assert!(decode(&buffer[..buffer.len() / 2]).is_err());
    buffer.resize(2 * buffer.len(), 0);
    assert!(decode(&buffer).unwrap().size().width > 100);
}
