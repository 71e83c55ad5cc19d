# Builds the peers as native variants. scripts/race-peers runs it.
# TOOLS is a prefix that holds OpenCV and a Python with Halide; BUILD takes the libraries.

PYTHON := $(TOOLS)/bin/python -E -s -B
python_value = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.$(1))')

FLAGS := -O3 -march=native -Wall -Wextra -shared -fPIC -fvisibility=hidden -I../assets
LINK := -L$(TOOLS)/lib -Wl,-rpath,$(TOOLS)/lib
COMMON := Makefile ../assets/kernelscope.h $(TOOLS)/installed

.DELETE_ON_ERROR:

all: $(BUILD)/c-match.so \
	$(patsubst %,$(BUILD)/opencv-%.so,stencil interpolate mask) \
	$(patsubst %,$(BUILD)/halide-%.so,stencil interpolate mask motion)

$(BUILD)/c-%.so: c/%.c $(COMMON)
	$(CC) $(FLAGS) $< -o $@

$(BUILD)/opencv-%.so: opencv/%.cpp opencv/peer.h $(COMMON)
	$(CXX) -std=c++17 $(FLAGS) -isystem $(wildcard $(TOOLS)/include/opencv[0-9]) $< -o $@ \
		$(LINK) -lopencv_imgproc -lopencv_core

$(BUILD)/opencv-interpolate.so: opencv/interpolate.cpp opencv/warp.py $(COMMON)
	cp opencv/warp.py $(@:.so=.py)
	$(CXX) -std=c++17 $(FLAGS) -isystem $(call python_value,get_path("include")) \
		-DPYTHON_HOME='"$(TOOLS)"' -DSCRIPT='"$(@:.so=.py)"' $< -o $@ \
		$(LINK) -lpython$(call python_value,get_config_var("LDVERSION")) -ldl

$(BUILD)/halide-%.so: halide/%.cpp halide/%.py halide/aot.py halide/peer.h $(COMMON)
	rm -rf $(BUILD)/$* && mkdir $(BUILD)/$*
	$(PYTHON) halide/$*.py $(BUILD)/$*
	$(CXX) -std=c++17 $(FLAGS) -isystem $(call python_value,get_path("platlib"))/halide/include \
		-I$(BUILD)/$* $< $(BUILD)/$*/*.o -o $@ -pthread -ldl
