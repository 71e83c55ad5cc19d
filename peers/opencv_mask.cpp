//! summary `mask` by OpenCV's compare and masked copy, in stripes.
//! flags -std=c++17 -lopencv_core
#include "opencv_peer.h"

// Three passes are needed; over bands this small, the later ones stay in the cache.
constexpr int BAND_PIXELS = 16384;

const char *kernelscope_fidelity(void) { return "exact"; }

static void run(const ks_job *job) {
    // One 32-bit channel takes the masked copy's vector path.
    const cv::Mat image = wrap(ks_input(job, "image"), CV_32S), masked = wrap(ks_output(job, "masked"), CV_32S);
    const cv::Mat background = wrap(ks_input(job, "background"), CV_32F);
    const double threshold = float(ks_number(job, "threshold"));
    const int band = std::clamp(BAND_PIXELS / image.cols, 1, image.rows);
    const cv::Mat fill(band, image.cols, CV_32S, cv::Scalar(int32_t(uint32_t(ks_number(job, "fill")))));
    in_stripes(image.rows, [&](const cv::Range &stripe) {
        cv::Mat keep;
        for (int top = stripe.start; top < stripe.end; top += band) {
            const cv::Range rows(top, std::min(top + band, stripe.end));
            cv::compare(background.rowRange(rows), threshold, keep, cv::CMP_LT);
            fill.rowRange(0, rows.size()).copyTo(masked.rowRange(rows));
            image.rowRange(rows).copyTo(masked.rowRange(rows), keep);
        }
    });
}
