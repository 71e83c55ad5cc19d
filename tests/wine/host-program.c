// Stands in under Wine for the host's program of its own name, such as ffmpeg. Wine can start a Unix
// program, but can neither wait for it nor give it pipes, so everything goes through files.
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

static const char SCRIPT[] = "cd \"$(dirname \"$0\")\"; xargs -0 sh -c "
                             "'cd \"$0\"; exec /usr/bin/env PATH=/usr/bin \"$@\"' <words >out 2>err; "
                             "echo $? >ending; mv ending status\n";

static char *unix_path(const wchar_t *path) {
    typedef char *(*Convert)(const wchar_t *);
    return ((Convert)(void *)GetProcAddress(GetModuleHandleA("kernel32"), "wine_get_unix_file_name"))(path);
}

static void write_word(FILE *words, const wchar_t *word) {
    char text[8192];
    if (wcsncmp(word, L"file:", 5) == 0) {
        fprintf(words, "file:%s", unix_path(word + 5));
    } else if (WideCharToMultiByte(CP_UTF8, 0, word, -1, text, sizeof text, NULL, NULL)) {
        fputs(text, words);
    }
    fputc(0, words);
}

static void pass_on(const char *name, FILE *to) {
    FILE *from = fopen(name, "rb");
    char bytes[65536];
    _setmode(_fileno(to), _O_BINARY);
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, from));) fwrite(bytes, 1, count, to);
    fflush(to);
}

int wmain(int count, wchar_t **arguments) {
    char *own_folder = unix_path(L"."), folder[MAX_PATH], line[4096];
    snprintf(folder, sizeof folder, "C:\\host-%lu-%llu", GetCurrentProcessId(), GetTickCount64());
    CreateDirectoryA(folder, NULL);
    snprintf(line, sizeof line, "%s\\words", folder);
    FILE *words = fopen(line, "wb");
    fprintf(words, "%s%c%s%c", own_folder, 0, PROGRAM, 0);
    for (int index = 1; index < count; index++) write_word(words, arguments[index]);
    fclose(words);
    SetCurrentDirectoryA(folder);
    FILE *script = fopen("script", "wb");
    fputs(SCRIPT, script);
    fclose(script);

    snprintf(line, sizeof line, "Z:\\bin\\sh \"%s\"", unix_path(L"script"));
    STARTUPINFOA start = {.cb = sizeof start};
    PROCESS_INFORMATION process;
    if (!CreateProcessA("Z:\\bin\\sh", line, NULL, NULL, FALSE, 0, NULL, NULL, &start, &process)) return 127;
    FILE *status;
    while (!(status = fopen("status", "rb"))) Sleep(5);
    pass_on("err", stderr);
    pass_on("out", stdout);
    return fgetc(status) != '0';
}
