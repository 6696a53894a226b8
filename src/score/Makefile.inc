libcore_a_SOURCES += \
	include/dnsmoat/score/price.h \
	include/dnsmoat/score/score.h \
	src/score/activity.c \
	src/score/activity.h \
	src/score/model.h \
	src/score/model_table.c \
	src/score/price.c \
	src/score/recent.c \
	src/score/recent.h \
	src/score/score.c \
	src/score/shape.c \
	src/score/shape.h

EXTRA_DIST += src/score/train_model.py
