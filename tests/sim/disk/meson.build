sources += files('crash_test.cpp', 'disk_faults_test.cpp', 'like_linux_test.cpp')
