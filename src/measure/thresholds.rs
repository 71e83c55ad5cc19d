//! The numbers that the method of timing and judging rests on, each with its reason.
//!
//! Some follow from statistics or from how devices are known to behave. The others are choices, and
//! the reason then says what a smaller or a larger value would cost. `examples/calibrate.rs` measures how
//! often they lead to a wrong verdict, and `docs/method.md` describes the rules that use them.

use super::Time;

const fn ms(milliseconds: f64) -> Time {
    Time::from_ms(milliseconds)
}

/// How many calls make a sample.
pub mod batch {
    use super::{Time, ms};

    /// A batch lasts at least this long, so that the cost and the grain of the clock are under 0.1% of it.
    pub const LEAST_BATCH: Time = ms(0.5);
    /// This many calls of 2 µs, which is about as quick as a kernel gets, fill such a batch.
    pub const MOST_CALLS_IN_A_BATCH: usize = 256;
    /// A copy decides no verdict, so it gets a shorter batch and leaves the time to the variants.
    pub const LEAST_BATCH_OF_A_COPY: Time = ms(0.1);
    /// A quicker call may have arrays that fit the cache, and those take several calls to settle there.
    pub const QUICK_CALL: Time = ms(3.0);
    /// The untimed calls before each sample of such a quick kernel. Other kernels get one.
    pub const WARM_UPS_OF_A_QUICK_CALL: usize = 4;
    /// A slower call outlasts whatever an untimed call before it could have warmed, and gets none.
    pub const SLOW_CALL: Time = ms(20.0);
    /// A kernel that is this many times slower than a copy hardly cares which cache its arrays are in.
    pub const BEYOND_MEMORY: f64 = 5.0;
    /// Kernels whose times have a ratio in this range share a batch size, so that it cannot tell them apart.
    pub const ALIKE: std::ops::Range<f64> = 0.6..1.6;
    /// Warm-up calls are left out if a sample without them takes at most this much longer. That is about a call's
    /// noise, and cannot change an order, since kernels of like speed keep or lose them together.
    pub const UNWARMED_SLACK: f64 = 1.03;
    /// A sample that takes this much longer without them needs them, and further tries would only cost time.
    pub const PLAINLY_UNWARMED: f64 = 1.15;
    /// The least of this many times is seldom a disturbed one.
    pub const LEAST_WARM_UP_TRIES: usize = 3;
    /// A kernel that has not shown by this try that it needs no warm-up keeps it.
    pub const MOST_WARM_UP_TRIES: usize = 6;
    /// A sample's timed calls last this many times as long as the rest of its turn,
    pub const TIMED_OVER_UNTIMED: f64 = 2.0;
    /// but no longer than this, since longer samples pair less closely and dilute a pause.
    pub const LONGEST_BATCH: Time = ms(16.0);
    /// This bounds the calls of a kernel whose time the clock could not show.
    pub const MOST_CALLS_IN_A_FITTED_BATCH: usize = 8192;
    /// A coarse clock may not have moved at all, and a time of zero has no ratio.
    pub const LEAST_TIME: Time = ms(1e-6);
    /// The frames that are timed once a pipeline is full. Every round times them again, so few will do.
    pub const PIPELINED_FRAMES: usize = 3;
}

/// Whether a device's clock is believed, and how the device is brought to full speed.
pub mod device {
    use super::{Time, ms};

    /// The dearest launch that is known, on Apple's GPUs, is 2% of a batch of this length.
    pub const LONG_BATCH: Time = ms(12.0);
    /// Every call has to be recorded before it runs, however quick it is, and this bounds that work.
    pub const MOST_CALLS_IN_A_LONG_BATCH: usize = 8192;
    /// Two right clocks may differ by this share on a long batch. The wrong ones that are known are off by far more.
    pub const CLOCK_SLACK: f64 = 0.1;
    /// A busy host lengthens only the wall clock's times, so the clocks need to agree on just this share of launches.
    pub const LEAST_AGREEMENT: f64 = 0.25;
    /// A clock gets this many chances to agree, and a launch as many to get its timestamps, which some drivers drop.
    pub const CLOCK_TRIES: usize = 3;
    /// Noise never makes a lone call and a call in a batch differ by this factor.
    pub const BEYOND_NOISE: f64 = 8.0;
    /// A device's clock may round a time down by this much.
    pub const CLOCK_GRAIN: Time = ms(0.0005);
    /// No launch is this dear. A longer fixed cost is work that was put off until the wait.
    pub const DEAREST_LAUNCH: Time = ms(2.0);
    /// A rest of this length lets a device lower its speed.
    pub const REST: Time = ms(50.0);
    /// Devices are known to need up to 20 ms of work to raise their speed again.
    pub const RAMP: Time = ms(25.0);
    /// A device ramps if a kernel is this much slower after a rest. Less would change few decisions.
    pub const SLOWER_AFTER_A_REST: f64 = 1.05;
    /// It must be so in each of this many tries, since one could be noise.
    pub const RAMP_TRIES: usize = 2;
    /// Each try costs a rest, so after this many steady kernels only one with a far shorter warm-up is tried.
    pub const STEADY_KERNELS: usize = 3;
    /// A ramp is under 5% of a longer call.
    pub const BEYOND_A_RAMP: Time = ms(300.0);
    /// Untimed calls last no longer than this, which is well inside a driver's watchdog of two seconds.
    pub const LONGEST_WARMING: Time = ms(250.0);
}

/// How long a race lasts, and what its time is spent on.
pub mod rounds {
    use super::{Time, ms};

    /// The budget of a race, unless the user gives one. People wait this long without turning away.
    pub const DEFAULT_BUDGET: Time = Time::from_seconds(4.0);
    /// A gate's budget. It stops as soon as it can tell, which is usually long before this.
    pub const GATES_BUDGET: Time = Time::from_seconds(30.0);
    /// A default budget stretches this far to give slow variants a verdict, and still ends within a minute.
    pub const STRETCHED_BUDGET: Time = Time::from_seconds(50.0);
    /// The most of the budget that goes on warming up.
    pub const WARM_UP_SHARE: f64 = 0.15;
    /// A kernel is warm once two calls in a row differ by less than this share, which is about a call's noise.
    pub const STABLE: f64 = 0.05;
    /// A ratio this precise is well inside the margin of a verdict, so more rounds would add nothing.
    pub const PRECISION: f64 = 0.004;
    /// The precision is first looked at after this many rounds. A bootstrap of fewer is too often lucky.
    pub const FIRST_LOOK: usize = 40;
    /// A race with no budget given ends once each gap is this many times its interval's half-width. That is ten
    /// standard errors, which luck does not reach however often one looks.
    pub const SETTLED_GAP: f64 = 4.0;
    /// The ratio must also be good to this share, which is about its second digit,
    pub const SETTLED_PRECISION: f64 = 0.05;
    /// unless the gap is this many half-widths. A 10× is then known to 9%, and a closer figure would change no choice.
    pub const PLAINLY_SETTLED_GAP: f64 = 25.0;
    /// It is looked at from this round on, by when each of the two frames has had five,
    pub const FIRST_SETTLED_ROUND: usize = 10;
    /// and again each time that the rounds have grown by this factor.
    pub const SETTLED_LOOK_GROWTH: f64 = 1.2;
    /// Its rounds last at least this long, so that no passing state of the machine has them all.
    pub const LEAST_RACE: Time = ms(250.0);
    /// Calls that are compared after the rounds change their frame this often. That costs a few copies of it.
    pub const AUDITED_IN_A_ROW: usize = 16;
    /// A kernel whose calls take longer than this gets arrays of its own for them, which take a while to make.
    pub const AUDITED_APART: Time = ms(100.0);
    /// After a race that has used its time, those calls may take this share more.
    pub const AUDIT_SHARE: f64 = 0.15;
    /// Controls decide no verdict, so after the first rounds they get only this share of the time.
    pub const CONTROL_SHARE: f64 = 0.06;
    /// This keeps result files and the bootstrap small.
    pub const MAX_ROUNDS: usize = 2000;
    /// At most this many rounds without transfers follow one with them, so the first look finds five of those.
    pub const MOST_RESIDENT_ROUNDS: usize = 7;
    /// Where the transfers are a smaller share of the round trip, frames in flight have nothing to gain.
    pub const LEAST_TRANSFER_SHARE: f64 = 0.05;
    /// How often a kernel is timed pass by pass. Passes decide no verdict, so they leave the time to the rounds.
    pub const MOST_SPLITS: usize = 25;
    /// The same, for a slow kernel: the fewest that have a median.
    pub const SPLITS_OF_A_SLOW_CALL: usize = 3;
    /// How often each way to copy is timed to find the fastest. A median of five survives two disturbances.
    pub const CONTROL_TRIES: usize = 5;
    /// Enough rounds to tell which of two shaders is the faster without its checks.
    pub const ROUNDS_WITHOUT_CHECKS: usize = 20;
    /// A ceiling's call of this length has its launch, and the waking of its threads, behind it.
    pub const TELLING_CALL: Time = ms(1.5);
}

/// Which frames of a clip or a data set are judged, and which are timed.
pub mod clips {
    use super::{Time, ms};

    /// Unless the user chooses the frames, this many at most are judged. At 1080p that takes under a minute.
    pub const USUAL_FRAMES: usize = 200;
    /// A job with state plays this many frames of a scene or a camera: a second, in which a usual filter settles.
    pub const FRAMES_WITHOUT_AN_END: usize = 30;
    /// Before a frame is timed, or a scene's is judged, state is built up over this many frames at most.
    pub const LEAD_IN: usize = 100;
    /// A kernel with state is timed on this many neighbouring frames in turn, so that it always sees a change.
    pub const FRAMES_IN_TURN: usize = 4;
    /// A call in Python takes about 8 µs more alone than in a batch, which is 3% of this.
    pub const LONE_CALL: Time = ms(0.25);
    /// The frames are put into this many groups at most, and one of each is timed.
    pub const MOST_GROUPS: usize = 6;
    /// A timed frame should have room for this many rounds, twice the least for a verdict,
    pub const ROUNDS_A_FRAME: f64 = 10.0;
    /// besides about this much for its controls and warm-ups.
    pub const CHORES_A_FRAME: Time = ms(50.0);
    /// The timed frames are decoded before any is timed, and together have no more pixels than this.
    pub const MOST_HELD_PIXELS: usize = 1 << 26;
    /// A frame is timed too if single calls put a rival this far ahead of the leader on it,
    pub const SUSPECTED_UPSET: f64 = 1.25;
    /// but only so many. Noise alone gives a few such frames.
    pub const MOST_SUSPECTS: usize = 2;
    /// The winner changes with the frame if a rival is surely this much faster on one. Less would change no choice.
    pub const UPSET: f64 = 1.05;
    /// An error drifts if its RMS over the last quarter of a clip is this many times that over the first.
    pub const DRIFT: f64 = 1.5;
}

/// When a ratio is a verdict, and when a time cannot be true.
pub mod verdict {
    use super::{Time, ms};

    /// Fewer rounds decide only a plain gap.
    pub const MIN_ROUNDS: usize = 5;
    /// Differences within 1% are not worth a decision.
    pub const MARGIN: f64 = 0.01;
    /// The logarithm of a gap that every round shows, times the rounds after the first. This value
    /// asks for 3.3× in each of two rounds, 1.8× in three, or 1.5× in four.
    pub const PLAIN_GAP: f64 = 1.2;
    /// With this many, five resamples lie beyond each end of a 99% interval.
    pub const RESAMPLES: usize = 1000;
    /// The normal quantile of a two-sided 99% interval.
    pub const Z: f64 = 2.576;
    /// A kernel that runs at over this share of a copy gets a remark, since noise does not explain that.
    pub const BEYOND_COPY: f64 = 1.25;
    /// A kernel may skip reads and so beat a copy, but cannot write its outputs this many times sooner.
    pub const BEYOND_BELIEF: f64 = 4.0;
    /// A shorter copy is mostly its own overhead, and bounds nothing.
    pub const TELLING_COPY: Time = ms(0.01);
    /// No device launches sooner than this.
    pub const QUICKEST_LAUNCH: Time = ms(0.001);
    /// No device writes faster than this, which is 20 TB/s.
    pub const MOST_BYTES_PER_MS: f64 = 2e10;
}

/// When other programs have the cores, and when the cores are of two kinds.
pub mod cores {
    use super::{Time, ms};

    /// How often a race looks for other programs. Each look takes a moment from the rounds.
    pub const LOOK_PERIOD: Time = ms(500.0);
    /// With this many looks, one passing disturbance is outvoted.
    pub const LEAST_LOOKS: usize = 3;
    /// A thread gets all of a free core and half of a shared one. This is halfway between.
    pub const BUSY_BELOW: f64 = 0.75;
    /// The slower cores of laptops and phones take this much longer, at the least and at the most.
    pub const SLOWER_CORE: std::ops::RangeInclusive<f64> = 1.4..=5.0;
    /// Two clusters of times have this much room between them. Noise leaves none.
    pub const CLUSTER_GAP: f64 = 1.2;
    /// A smaller share of the samples is a few outliers, and no cluster.
    pub const LEAST_CLUSTER_SHARE: f64 = 0.08;
    /// A median lies well inside a cluster that has this share, so nothing needs to be left out.
    pub const SAFE_SHARE: f64 = 0.75;
    /// Enough rounds for two clusters to show.
    pub const TWO_SPEED_ROUNDS: usize = 24;
    /// A default budget is stretched up to this many times to reach those rounds.
    pub const TWO_SPEED_BUDGETS: f64 = 4.0;
}

/// When slow calls are pauses that a kernel must pay for.
pub mod pauses {
    use super::{Time, ms};

    /// A sample that takes this many times the usual holds a pause.
    pub const PAUSE_FACTOR: f64 = 2.0;
    /// A neighbour on the same core slows a sample this much too, so this counts only at even intervals.
    pub const MILD_PAUSE_FACTOR: f64 = 1.5;
    /// So many even intervals do not come by chance.
    pub const REGULAR_PAUSES: usize = 6;
    /// A shorter delay is within the grain of a scheduler.
    pub const LEAST_PAUSE: Time = ms(0.25);
    /// Pauses that add less to the whole change no decision.
    pub const LEAST_PAUSE_SHARE: f64 = 0.05;
    /// Two pauses could be the machine's, so it takes three to recur.
    pub const RECURRING: usize = 3;
    /// A pause is in one call. Spells of this many slow samples were spent on a slower core.
    pub const LEAST_SPELL: usize = 3;
    /// Mild pauses at uneven intervals are the machine's if a rival loses this share as much time to slow samples.
    pub const SHARED_WITH_A_RIVAL: f64 = 0.5;
    /// One delay of this length outside the rounds is more than a scheduler's, and gets the kernel a race in full.
    pub const TELLING_PAUSE: Time = ms(15.0);
    /// The search for pauses takes this share of the budget,
    pub const SEARCH_SHARE: f64 = 0.1;
    /// or this share if the rounds time every call of the kernel, and so carry the search on,
    pub const SHORT_SEARCH_SHARE: f64 = 0.03;
    /// but no longer than this,
    pub const LONGEST_SEARCH: Time = ms(500.0);
    /// and no more calls than this. Rarer pauses are left for the rounds to show.
    pub const MOST_SEARCH_CALLS: usize = 2000;
    /// After a single pause it goes on up to this share, which leaves most of the budget to the rounds.
    pub const EXTENDED_SEARCH_SHARE: f64 = 0.35;
    /// A pause in every second or fifth call could always fall among the untimed calls. This many in a row show it.
    pub const LEAST_SEARCH_SAMPLES: usize = 12;
    /// A sample spans up to this many pauses, so that one more or less moves it little,
    pub const MOST_SPANNED_PAUSES: f64 = 4.0;
    /// as long as it is no longer than this,
    pub const WANTED_SAMPLE: Time = ms(50.0);
    /// and the budget still has room for this many rounds.
    pub const WANTED_ROUNDS: f64 = 20.0;
    /// No sample is made longer than this, which is half of a worker's deadline.
    pub const LONGEST_SAMPLE: Time = Time::from_seconds(5.0);
    /// A single pause is told to the user if it is this share of all the kernel's time,
    pub const TOLD_SHARE: f64 = 0.25;
    /// and this many times a sample, which is more than a slower core explains.
    pub const TOLD_FACTOR: f64 = 5.0;
}

/// When a kernel is found to keep its results, or to work outside its timed call.
pub mod shortcuts {
    use super::{Time, ms};

    /// A kernel is condemned only if it is slower on each of this many new frames, which noise is not.
    pub const NEW_FRAMES: usize = 16;
    /// A call of this length is timed well enough for one new frame to clear the kernel.
    pub const WELL_TIMED_CALL: Time = ms(100.0);
    /// A first call on a frame may take this many times as long as a later one. Both find the same caches.
    pub const SAME_FRAME_GAP: f64 = 1.2;
    /// The same, against a call on the raced frame, whose content lies otherwise against blocks and borders.
    pub const RACED_FRAME_GAP: f64 = 1.5;
    /// A branch predictor learns a small frame too, but cannot save more than this on one.
    pub const PREDICTORS_SAVING: Time = ms(0.15);
    /// A device has no branch predictor, and is excused only the jitter of a launch.
    pub const DEVICES_SAVING: Time = ms(0.01);
    /// No predictor saves this factor, so it counts however short the call is,
    pub const BEYOND_A_PREDICTOR: f64 = 4.0;
    /// down to the least saving that a clock can show.
    pub const LEAST_SAVING: Time = ms(0.002);
    /// A first sight of a frame is a single call, which noise may have slowed, so there are several.
    pub const FIRST_SIGHTS: usize = 3;
    /// A call after an upload may take this many times as long as one whose arrays are in the device's cache,
    pub const UPLOAD_GAP: f64 = 3.0;
    /// and this much besides, for the device to wake.
    pub const UPLOAD_SLACK: Time = ms(0.05);
    /// A readback must be slow in each of this many tries before the kernel is said not to wait.
    pub const READBACK_TRIES: usize = 8;
    /// A shorter delay of the readback is what waking up costs.
    pub const LEAST_READBACK_DELAY: Time = ms(0.1);
    /// Long enough for a thread that a kernel has left behind to be scheduled, and to write something.
    pub const LINGER: Time = ms(30.0);
}

/// How the live race shares its time between figures and frames.
pub mod live {
    use super::{Time, ms};

    /// The figures are over this many rounds, which is two seconds at thirty frames a second.
    pub const WINDOW: usize = 60;
    /// Figures that change more often than this cannot be read.
    pub const FIGURES_PERIOD: Time = ms(500.0);
    /// The first rounds are all timed and shown at once, so that a verdict comes soon.
    pub const EAGER_ROUNDS: usize = 8;
    /// The search for pauses follows those rounds, or comes this long after the first if they are slow.
    pub const SEARCH_DELAY: Time = Time::from_seconds(1.5);
    /// Warm-ups and batches get this share of the time. The rest keeps the pictures moving.
    pub const TIMING_SHARE: f64 = 0.3;
    /// They get only this share of a race that is dropping frames,
    pub const TIMING_SHARE_WHEN_BEHIND: f64 = 0.1;
    /// unless that leaves longer than this between timed rounds, when the figures would lag.
    pub const TIMED_ROUND_PERIOD: Time = ms(125.0);
    /// Timing the passes takes a call of its own, which all but quick kernels get once in so many rounds.
    pub const SPLIT_PERIOD: usize = 8;
    /// A reference of more steps than this, about ten milliseconds of a plain loop, has a stand-in.
    pub const MOST_REFERENCE_STEPS: usize = 10_000_000;
    /// A variant that has broken down this often in a row waits until the user asks for another try.
    pub const MAX_FAILURES: usize = 3;
    /// So does one that has taken this long to break down once, since each try would freeze the picture.
    pub const HANG: Time = Time::from_seconds(5.0);
}

/// How hard `check` tries a variant, and when an error is a finding.
pub mod check {
    use super::{Time, ms};

    /// A large frame is left out if one call on it would take longer. A higher value would cover slower
    /// kernels, and make every check of them wait.
    pub const LONGEST_CALL: Time = Time::from_seconds(2.5);
    /// A variant's limits are set for the user's frames, so `check`'s scenes allow errors this many times as large.
    /// Less would fail honest approximations on a hard scene, and more would let wrong outputs pass.
    pub const SCENE_LEEWAY: f64 = 16.0;
    /// An error that is this many times another has another cause. Less would blame a variant for a harder input,
    /// and more would miss mistakes.
    pub const CLEARLY_WORSE: f64 = 2.0;
    /// Errors on different scenes vary more than those on one, so between scenes the factor is applied twice.
    pub const FAR_WORSE: f64 = CLEARLY_WORSE * CLEARLY_WORSE;
    /// A reference repeats itself if two calls reach this PSNR, which is a thousandth of the peak. That leaves
    /// room for sums in another order, but not for random outputs.
    pub const REPEATABLE_DB: f64 = 60.0;
    /// Calls are compared one by one until each of these has run out of calls or of time. The first serves slow
    /// kernels and the second quick ones. More calls would find rarer faults, and lengthen every check.
    pub const SINGLE_CALLS: [(usize, Time); 2] = [(400, Time::from_seconds(3.0)), (3000, ms(250.0))];
    /// Batches then go on until a 16-bit counter of calls has overflowed, if this short time allows.
    pub const ALL_CALLS: (usize, Time) = (70_000, ms(250.0));
}

/// When the trials of `explain` name a limit.
///
/// All of these are choices. A looser value names a limit more often, and the wrong one more often. A stricter one
/// answers "unclear" more often.
pub mod explain {
    /// A change that moves the time by this factor has found a limit, and one that is worth working on.
    pub const DECISIVE: f64 = 1.5;
    /// A change that moves it by less than this has found none. Times between the two prove nothing either way.
    pub const SLIGHT: f64 = 1.25;
    /// A ratio's interval may pass a bound by this share. With no slack, a short race would seldom settle anything.
    pub const INTERVAL_SLACK: f64 = 0.15;
    /// At this share of a copy memory is the limit, since no other change could gain a decisive factor.
    pub const AT_THE_COPY: f64 = 0.72;
    /// This share could also be a matter of instructions, so a trial of the cache must bear it out.
    pub const NEAR_THE_COPY: f64 = 0.55;
    /// Below this share the bytes could move over twice as fast, so the rate of memory is not the limit.
    pub const FAR_FROM_THE_COPY: f64 = 0.45;
    /// A fixed cost or a transfer is the limit at this share of the time, which is about twice all the rest.
    pub const MOSTLY: f64 = 0.65;
    /// A fixed cost must be the larger part even at the low end of its interval.
    pub const LEAST_FIXED_SHARE: f64 = 0.5;
    /// Two frames whose work has a ratio in this range are too alike to tell a fixed cost from noise.
    pub const SIMILAR_WORK: std::ops::Range<f64> = 0.5..2.0;
    /// A real launch binds more than an empty one, so it may cost this many. Beyond that, the time is the threads'.
    pub const MOST_LAUNCHES: f64 = 10.0;
    /// Branches are blamed if noise of few values costs this share of the extra time that full noise costs. It is
    /// well under 1, since a kernel may suffer from look-ups too.
    pub const BRANCHES_SHARE: f64 = 0.4;
    /// The gain on a frame that fits the cache must be more than decisive, since its size changes other things too.
    pub const CACHE_GAIN: f64 = 1.8;
    /// Two frames that both fit may differ by this factor. It is under the gain, which size alone must not explain.
    pub const LEVEL_WHEN_CACHED: f64 = 1.6;
    /// At these shares of the arithmetic peak, tuning could at most double the speed. Above them, a kernel
    /// plainly does fewer operations than are stated.
    pub const NEAR_THE_PEAK: std::ops::Range<f64> = 0.5..1.25;
    /// Transfers that take no longer than this many empty launches may be mostly waits, which fewer bytes cannot cut.
    pub const WAITS_IN_LAUNCHES: f64 = 50.0;
    /// Any bus beats this many bytes a second, so a slower transfer wastes time.
    pub const SLOW_TRANSFER: f64 = 1e9;
}
