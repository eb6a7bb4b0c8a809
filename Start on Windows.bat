@echo off
rem Double-click to open the metadid dashboard. This fetches uv and Python; launcher\start.py does the rest.
rem It uses no bracketed blocks, which a folder named like "metadid (1)" would break.
setlocal DisableDelayedExpansion
title metadid
set "uv_version=0.14.0"
set "python_version=3.12.16"
rem The x64 builds serve Windows on Arm too, for which some of the libraries have none.
set "build=uv-x86_64-pc-windows-msvc.zip"

set "start=%~dp0launcher\start.py"
if not exist "%start%" goto not_extracted

if not defined METADID_HOME set "METADID_HOME=%LOCALAPPDATA%\metadid"
if not defined METADID_DOWNLOADS set "METADID_DOWNLOADS=https://github.com/astral-sh/uv/releases/download"
set "environment=%METADID_HOME%\environment-%python_version%"
set "UV=%METADID_HOME%\uv-%uv_version%.exe"
set "UV_PYTHON_INSTALL_DIR=%METADID_HOME%\python"
set "UV_CACHE_DIR=%METADID_HOME%\uv-cache"
set "UV_NO_CONFIG=1"
set "UV_SYSTEM_CERTS=1"
set "PYTHONHOME="
set "PYTHONPATH="
rem Windows' own tar and find, not those of Git or Rtools.
set "PATH=%SystemRoot%\System32;%PATH%"

if exist "%UV%" goto python
echo Setting metadid up. This takes a few minutes, once only.
echo Downloading the installer...
if not exist "%SystemRoot%\System32\curl.exe" goto too_old
if not exist "%METADID_HOME%" mkdir "%METADID_HOME%"

rem It works in a folder of its own and moves uv into place last, so an interruption or a second click does no harm.
set attempt=0
:choose_folder
set /a attempt+=1
if %attempt% gtr 200 goto cannot_write
set "work=%METADID_HOME%\download-%attempt%"
mkdir "%work%" 2>nul
if errorlevel 1 goto choose_folder

rem These programs get bare file names, since they can garble accents in a path.
pushd "%work%"
set "failure=download_failed"
set "address=%METADID_DOWNLOADS%/%uv_version%/%build%"
set "options=--fail --location --progress-bar --ssl-no-revoke --connect-timeout 30 --speed-time 60"
curl.exe %options% --output uv.zip "%address%"
if errorlevel 1 goto clear_up
curl.exe %options% --output published.txt "%address%.sha256"
if errorlevel 1 goto clear_up
set "failure=damaged"
set "checksum="
certutil.exe -hashfile uv.zip SHA256 >found.txt
for /f "skip=1" %%h in (found.txt) do if not defined checksum set "checksum=%%h"
if not defined checksum goto clear_up
find.exe "%checksum%" published.txt >nul
if errorlevel 1 goto clear_up
set "failure=cannot_write"
tar.exe -xf uv.zip uv.exe
if errorlevel 1 goto clear_up
if not exist "%UV%" move /y uv.exe "%UV%" >nul
:clear_up
popd
rmdir /s /q "%work%"
if not exist "%UV%" goto %failure%

:python
if not exist "%environment%\Scripts\python.exe" goto fetch_python
"%environment%\Scripts\python.exe" -c pass 2>nul
if not "%errorlevel%"=="0" goto fetch_python
"%environment%\Scripts\python.exe" "%start%" "%environment%" %*
goto finished

:fetch_python
echo Downloading Python...
set "python=cpython-%python_version%-windows-x86_64-none"
"%UV%" python install --no-bin --no-registry "%python%"
if errorlevel 1 echo Looking for a Python on this computer instead...
"%UV%" python find --system --no-project "%python%" >nul 2>nul
if errorlevel 1 set "python=>=3.11,<3.16"
"%UV%" python find --system --no-project "%python%" >nul
if errorlevel 1 goto no_python
"%UV%" run --no-project --no-python-downloads --python "%python%" "%start%" "%environment%" %*

:finished
if not "%errorlevel%"=="0" goto stop
exit /b 0

:not_extracted
echo The rest of metadid is not beside this file.
echo Extract the whole ZIP file first: right-click it and choose Extract All.
echo Then double-click this file in the extracted folder.
goto stop

:too_old
echo metadid needs Windows 10 from 2018 or later, or Windows 11.
goto stop

:download_failed
echo.
echo The download failed. Check the internet connection, then try again.
goto stop

:damaged
echo.
echo The download was damaged or altered, so it was not used.
echo If this network has a sign-in page, sign in. Then try again.
goto stop

:no_python
echo.
echo Python could not be downloaded. Check the internet connection, then try again.
goto stop

:cannot_write
echo.
echo metadid cannot write in "%METADID_HOME%". The disk may be full.

:stop
echo.
pause
exit /b 1
