//! summary `stencil` by OpenCV's sepFilter2D or boxFilter, in stripes.
//! flags -std=c++17 -lopencv_imgproc -lopencv_core
#include "opencv_peer.h"

// From here on, boxFilter's running sums beat sepFilter2D. filter2D is behind even at radius 1.
constexpr int BOX_RADIUS = 5;
// On frames as large as 3840x2160, they do so at radius 1 too.
constexpr size_t BOX_PIXELS = 4 << 20;

const char *kernelscope_fidelity(void) { return "rounding"; }

static void run(const ks_job *job) {
    const cv::Mat image = wrap(ks_input(job, "image"), CV_32F), sum = wrap(ks_output(job, "sum"), CV_32F);
    const int radius = int(ks_number(job, "radius")), side = 2 * radius + 1;
    const cv::Mat ones = cv::Mat::ones(side, 1, CV_32F);
    // A filter reads past a stripe into the whole image, so the seams are right.
    in_stripes(image.rows, [&](const cv::Range &rows) {
        const cv::Mat from = image.rowRange(rows), to = sum.rowRange(rows);
        if (radius < BOX_RADIUS && image.total() < BOX_PIXELS)
            cv::sepFilter2D(from, to, CV_32F, ones, ones, {-1, -1}, 0, cv::BORDER_REPLICATE);
        else
            cv::boxFilter(from, to, CV_32F, {side, side}, {-1, -1}, false, cv::BORDER_REPLICATE);
    });
}
